"""The body of a Converse request, and of InvokeModel for Nova. The model is in the path."""

from __future__ import annotations

from acs_harness.errors import CannotApply
from acs_harness.formats import blocks
from acs_harness.formats.anthropic.request import fit_thinking
from acs_harness.formats.bedrock.converse_answer import ConverseAnswer, ConverseStream
from acs_harness.formats.bedrock.converse_parts import parts_at, tool_definitions
from acs_harness.formats.codec import StreamReader, WireAnswer
from acs_harness.formats.content import Content
from acs_harness.formats.json_body import (
    JsonObject,
    JsonRequest,
    as_count,
    as_number,
    object_at,
    objects_at,
    parse_object,
)
from acs_harness.formats.leftovers import leftover_parts

_SETTINGS = frozenset(
    {"messages", "system", "toolConfig", "inferenceConfig", "guardrailConfig", "requestMetadata", "modelId"}
    | {"performanceConfig", "serviceTier", "projectIdentifier", "schemaVersion"}
    | {"additionalModelRequestFields", "additionalModelResponseFieldPaths"}
)
_MODEL_SETTINGS = ("anthropic_beta", "anthropic_version", "thinking", "reasoningConfig", "reasoning_effort")
# Nova takes all of these in `inferenceConfig`, and other models in `additionalModelRequestFields`.
_LIMITS = ("maxTokens", "max_tokens", "max_new_tokens", "max_completion_tokens", "max_gen_len")


class ConverseRequest(JsonRequest):
    def __init__(self, body: JsonObject) -> None:
        super().__init__(body)
        self.max_tokens = max((as_count(owner[key]) or 0 for owner, key in self._limits()), default=0) or None
        self.temperature = as_number(object_at(body, "inferenceConfig").get("temperature"))

    def content(self) -> Content:
        body = self.body
        instructions = parts_at(body, "system")
        messages: list[JsonObject] = []
        for message in objects_at(body, "messages"):
            parts = parts_at(message, "content") + leftover_parts(message, ("content",))
            if message.get("role") == "system":
                instructions += parts
            else:
                messages.append({"role": blocks.role_of(message.get("role"), parts), "parts": parts})
        messages += blocks.leftover_messages(body, _SETTINGS)
        messages += blocks.leftover_messages(self._model_fields(), _MODEL_SETTINGS)
        config = object_at(body, "toolConfig")
        functions = [object_at(tool, "toolSpec") for tool in objects_at(config, "tools")]
        messages += blocks.leftover_tool_messages(functions, ("inputSchema",))
        tools = tool_definitions(config)
        return Content(system_instructions=instructions, input_messages=messages, tool_definitions=tools)

    def set_max_tokens(self, limit: int) -> None:
        given = self._limits()
        for owner, key in given:
            owner[key] = min(as_count(owner[key]) or limit, limit)
        if not given:
            self._configure(maxTokens=limit)
        fit_thinking(self._model_fields(), limit)

    def set_temperature(self, temperature: float) -> None:
        self._configure(temperature=temperature)
        if "temperature" in self._model_fields():
            self._model_fields()["temperature"] = temperature

    def check_movable(self) -> None:
        if self.body.get("promptVariables"):
            raise CannotApply("the first provider holds this call's prompt (promptVariables)")

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return ConverseAnswer(parse_object(body, "the answer"))

    def stream_reader(self, content_type: str) -> StreamReader:
        return ConverseStream()

    def _configure(self, **settings: float) -> None:
        self.body["inferenceConfig"] = object_at(self.body, "inferenceConfig") | settings

    def _model_fields(self) -> JsonObject:
        return object_at(self.body, "additionalModelRequestFields")

    def _limits(self) -> list[tuple[JsonObject, str]]:
        owners = (object_at(self.body, "inferenceConfig"), self._model_fields())
        return [(owner, key) for owner in owners for key in _LIMITS if owner.get(key) is not None]
