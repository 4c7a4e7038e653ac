"""Keeps an edited request within the rules for Claude's thinking, in Messages, Converse and chat.

`settings` is the object that holds `thinking`: the body, or Converse's `additionalModelRequestFields`.
"""

from __future__ import annotations

from acs_harness.formats import known_models
from acs_harness.formats.json_body import JsonObject, as_count, as_object

BINDING_BETA = "thinking-binding-controls-2026-08-01"
_SMALLEST_BUDGET = 1024


def _name_in(settings: JsonObject) -> str:
    """Converse takes Claude's thinking under a second name too."""
    return "reasoning_config" if "reasoning_config" in settings and "thinking" not in settings else "thinking"


def _thinking_in(settings: JsonObject) -> JsonObject:
    return as_object(settings.get(_name_in(settings)))


def is_on(settings: JsonObject) -> bool:
    return _thinking_in(settings).get("type") in ("enabled", "adaptive")


def fit_to_limit(settings: JsonObject, limit: int) -> None:
    """The provider rejects a thinking budget that is not below the output limit."""
    thinking = _thinking_in(settings)
    if (as_count(thinking.get("budget_tokens")) or 0) < limit:
        return
    if limit > _SMALLEST_BUDGET:
        thinking["budget_tokens"] = max(_SMALLEST_BUDGET, limit // 2)
    else:
        _turn_off(settings)


def fit_to_model(settings: JsonObject, model: str) -> None:
    """Claude 4.7 and later take no thinking budget, and models before 4.6 take no adaptive thinking."""
    version, kind = known_models.claude_version(model), _thinking_in(settings).get("type")
    if version is None:
        return
    if version >= (4, 7) and kind == "enabled":
        settings[_name_in(settings)] = {"type": "adaptive"}
    elif version >= (5, 0) and kind == "disabled":
        # Several of these models reject every way of turning thinking off.
        del settings[_name_in(settings)]
    elif version < (4, 6) and kind in ("adaptive", "between_tools"):
        _turn_off(settings)
    if version < (4, 6) and "opus-4-5" not in model:
        as_object(settings.get("output_config")).pop("effort", None)


def _turn_off(settings: JsonObject) -> None:
    settings[_name_in(settings)] = {"type": "disabled"}
    # The provider rejects an order to clear thinking while thinking is off.
    management = as_object(settings.get("context_management"))
    if isinstance(edits := management.get("edits"), list):
        management["edits"] = [
            edit for edit in edits if not str(as_object(edit).get("type")).startswith("clear_thinking")
        ]


def let_provider_drop(settings: JsonObject) -> bool:
    """Have the provider drop the blocks whose prefix has changed. The request must name `BINDING_BETA`.

    Only the provider can tell which those are. False if this kind of thinking does not have the option.
    """
    thinking = {"type": "adaptive", **_thinking_in(settings)}
    if thinking["type"] != "adaptive":
        return False
    binding = as_object(thinking.get("block_binding")) | {"prefix_mismatch_behavior": "drop_block"}
    settings[_name_in(settings)] = thinking | {"block_binding": binding}
    return True


def name_beta_in_body(settings: JsonObject) -> None:
    """Bedrock takes betas in the body, where Anthropic takes them in a header."""
    named = settings.get("anthropic_beta") or []
    betas = named if isinstance(named, list) else [named]
    settings["anthropic_beta"] = betas if BINDING_BETA in betas else [*betas, BINDING_BETA]


def has_thinking(message: JsonObject) -> bool:
    content = message.get("content")
    return isinstance(content, list) and any(_is_thinking(as_object(block)) for block in content)


def can_drop_from(message: JsonObject) -> bool:
    """A compaction is signed too, and is the only record of the history before it."""
    return has_thinking(message) and all(
        not str(as_object(block).get("type")).endswith("compaction") for block in message["content"]
    )


def drop_all(messages: list[JsonObject]) -> None:
    for message in list(filter(has_thinking, messages)):
        drop_from(messages, message)


def drop_from(messages: list[JsonObject], message: JsonObject) -> None:
    """Remove all of one message's thinking, since the provider rejects a part of it."""
    message["content"] = [block for block in message["content"] if not _is_thinking(as_object(block))]
    if not message["content"]:
        messages[:] = [other for other in messages if other is not message]


def _is_thinking(block: JsonObject) -> bool:
    return block.get("type") in ("thinking", "redacted_thinking") or "reasoningContent" in block
