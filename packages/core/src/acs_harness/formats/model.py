"""What the core needs to know of a model request and its answer, whoever describes them.

Codecs subclass these for the wire gate, and adapters for the seam gate. None means unknown.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypedDict

from acs_harness.errors import CannotApply
from acs_harness.formats import known_models
from acs_harness.formats.content import Content

# The operations that can be an agent's main call.
GENERATIVE_OPERATIONS = frozenset({"chat", "generate_content", "text_completion"})
# A post that runs no model: it stores text with the provider, or manages what is stored there.
UPLOAD = "upload"
# The operations whose answers may hold counts that are not the call's own usage.
UNMETERED_OPERATIONS = frozenset({UPLOAD, "count_tokens"})
# The operations that write no text, so that they have no output limit and no temperature.
WORDLESS_OPERATIONS = UNMETERED_OPERATIONS | (
    {"embeddings", "rerank", "moderation", "classification", "ocr", "retrieval", "guardrail"}
)


class Usage(TypedDict, total=False):
    """`input_tokens` includes cached tokens, and `output_tokens` includes reasoning."""

    input_tokens: int
    output_tokens: int
    cache_read_input_tokens: int
    cache_write_input_tokens: int
    reasoning_output_tokens: int


class OtherModel(TypedDict):
    """The share of a call that another model did, such as an advisor. The call's `Usage` leaves it out."""

    model: str
    usage: Usage
    units: dict[str, int]


class Billing(TypedDict, total=False):
    """What an answer says about its price, beyond its `Usage`."""

    # The `service_tier` and the `speed` that served the call.
    tier: dict[str, str]
    # Counts that can have a price of their own, under the names of genai-prices, such as
    # `input_audio_tokens` and `web_searches`. Tokens among them are part of the `Usage` too.
    units: dict[str, int]
    # The provider's own figure for the whole call.
    cost_usd: float
    other_models: list[OtherModel]


class ModelRequest:
    """The setters change what will be sent, or raise `CannotApply`. They leave the attributes alone."""

    operation: str = "chat"
    model: str | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    stream: bool | None = None
    # The request only fetches an answer that an earlier call made, so it runs no model.
    stored_answer: bool = False
    # The `service_tier` and the `speed` that the call asks for.
    tier: Mapping[str, str] | None = None
    # The call will leave in another format, so the rules of this format's provider do not hold.
    translated: bool = False

    def content(self) -> Content | None:
        """None if the format is unknown. Raises `Unreadable` for a known format that is broken."""
        return None

    def set_model(self, name: str) -> None:
        raise CannotApply("the model of this call cannot be changed")

    def set_max_tokens(self, limit: int) -> None:
        """Called when the limit is lower than `max_tokens`, or that is unknown."""
        raise CannotApply("this call cannot be given an output limit")

    def set_temperature(self, temperature: float) -> None:
        raise CannotApply("the temperature of this call cannot be changed")

    def takes_temperature(self, model: str | None) -> bool:
        """False if `model` would reject this request with a temperature."""
        return known_models.takes_temperature(model)

    def suit_model(self, name: str) -> None:
        """Called after `set_model`, to change the caller's settings that the new model would reject."""

    def text_changed(self, model: str | None) -> None:
        """Called after text was replaced through `content()`, to mend what was signed over the old text."""

    def will_be_translated(self) -> None:
        """Called before the setters."""
        self.translated = True

    def check_movable(self) -> None:
        """Raise `CannotApply` unless the call would mean the same on another server."""
        raise CannotApply("this call cannot be moved to another server")


class NothingGenerated(ModelRequest):
    """A call that takes no output limit and no temperature, so that those overrides have nothing to do.

    It goes first among a codec's base classes.
    """

    def set_max_tokens(self, limit: int) -> None:
        pass

    def set_temperature(self, temperature: float) -> None:
        pass


class ModelAnswer:
    # The provider's own word for the model that answered, never an echo of the request.
    model: str | None = None
    response_id: str | None = None
    finish_reasons: Sequence[str] = ()
    usage: Usage | None = None
    billing: Billing | None = None
    # Set when the answer itself reports a failure, as an error event in a stream does.
    error_type: str | None = None

    def content(self) -> Content | None:
        """`output_messages`, empty for an answer with no text (embeddings). None if the format is unknown.

        Each call that the agent is to run, of any kind of tool, is a `tool_call` part.
        """
        return None
