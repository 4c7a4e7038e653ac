"""What a model's name tells of the requests that it accepts.

A name may have a vendor's or a region's prefix, or end an ARN. An unknown one is held to no limit.
"""

from __future__ import annotations

import re

_START = r"(?:^|[/:.])"
_CLAUDE = re.compile(r"claude-(?:[a-z]+-)?(?P<major>\d)(?:[-.](?P<minor>\d)(?!\d))?")
_OPENAI = re.compile(
    _START + r"(?:gpt-(?!oss|j|neo)|o\d(?:-|$)|chatgpt|chat-latest|codex|daybreak|computer-use)"
)
_OPENAI_WITHOUT_REASONING = re.compile(_START + r"(?:gpt-[34]|chatgpt|gpt-5-chat)")
_REASONS_UNLESS_TOLD_NOT_TO = re.compile(_START + r"(?:o\d(?:-|$)|codex|gpt-[5-9])")
_REASONS_ON_REQUEST = re.compile(r"gpt-5\.[1-4](?!\d|-pro|-chat|-codex)")
_READS_NEW_LIMIT = re.compile(r"claude|gemini|grok|doubao")
# DeepSeek, Mistral, OpenRouter and Ollama do not read `max_completion_tokens`.
_MAY_IGNORE_NEW_LIMIT = re.compile(
    r"deepseek|llama|qwen|qwq|gemma|gpt-oss|[sx]tral|glm-|kimi|phi-?\d|granite|nemotron"
    r"|:(?:latest|[\d.]+b)"
)
# The output limit of each family of models. The first name that matches counts.
_MOST_OUTPUT = [
    (re.compile(_START + name), tokens)
    for name, tokens in {
        r"claude-3[-.]5": 8_192,
        r"claude-3-[a-z]": 4_096,
        r"claude-opus-4(?:[-.][01](?!\d)|-20|@|$)": 32_000,
        r"claude-sonnet-4(?:-0|-20|@|$)|claude-[a-z]+-4[-.]5": 64_000,
        r"claude-[a-z]+-(?:4[-.][6-8]|5)": 128_000,
        r"gpt-(?:3\.5|35|4-turbo|4o-2024-05-13)": 4_096,
        r"gpt-(?:4o|5(?:\.\d)?-chat)": 16_384,
        r"gpt-4\.1": 32_768,
        r"gpt-5-pro": 272_000,
        r"gpt-[56]": 128_000,
        r"o[134](?:-|$)": 100_000,
        r"gemini-2\.0": 8_192,
        r"gemini-(?:2\.5|3)(?!.*(?:image|tts|computer))": 65_535,
        r"nova-(?:micro|lite|pro|premier)-v1": 10_000,
        r"nova-2-": 64_000,
        r"deepseek-chat$": 8_192,
    }.items()
]


def most_output_tokens(model: str | None) -> int | None:
    """The highest output limit that the model accepts."""
    return next((tokens for name, tokens in _MOST_OUTPUT if name.search(_lower(model))), None)


def takes_temperature(model: str | None, reasoning_effort: object = None) -> bool:
    """Newer Claude models take none, and OpenAI's take none while they reason."""
    name = _lower(model)
    if version := claude_version(name):
        return version < (4, 7)
    if lacks_reasoning(name) or not _REASONS_UNLESS_TOLD_NOT_TO.search(name):
        return True
    if reasoning_effort is None:
        return bool(_REASONS_ON_REQUEST.search(name))
    return reasoning_effort == "none"


def lacks_reasoning(model: str | None) -> bool:
    """Whether this is one of OpenAI's models that reject a reasoning effort."""
    return bool(_OPENAI_WITHOUT_REASONING.search(_lower(model)))


def is_openais(model: str | None) -> bool:
    return bool(_OPENAI.search(_lower(model)))


def reads_max_completion_tokens(model: str | None) -> bool | None:
    """Whether every usual server of the model does. None for a name that tells nothing."""
    name = _lower(model)
    if _MAY_IGNORE_NEW_LIMIT.search(name):
        return False
    return True if is_openais(name) or _READS_NEW_LIMIT.search(name) else None


def claude_version(model: str | None) -> tuple[int, int] | None:
    found = _CLAUDE.search(_lower(model))
    return (int(found["major"]), int(found["minor"] or 0)) if found else None


def binds_thinking(model: str | None) -> bool:
    """Whether the model rejects a thinking block once anything before it has changed."""
    return (claude_version(model) or (0, 0)) >= (5, 1)


def _lower(model: str | None) -> str:
    return (model or "").lower()
