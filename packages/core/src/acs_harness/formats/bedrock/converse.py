"""The body of a Converse request, and of InvokeModel for Nova. The model is in the path."""

from __future__ import annotations

from functools import partial

from acs_harness.errors import CannotApply
from acs_harness.formats import blocks, known_models
from acs_harness.formats.anthropic import thinking
from acs_harness.formats.bedrock.converse_answer import ConverseAnswer, ConverseStream
from acs_harness.formats.bedrock.converse_parts import parts_at, tool_definitions
from acs_harness.formats.codec import StreamReader, WireAnswer
from acs_harness.formats.content import Content, drop_if_redacted
from acs_harness.formats.json_body import (
    JsonObject,
    JsonRequest,
    as_count,
    as_number,
    as_object,
    object_at,
    objects_at,
    parse_object,
    remove,
)
from acs_harness.formats.leftovers import leftover_parts

_SETTINGS = frozenset(
    {"messages", "system", "toolConfig", "inferenceConfig", "guardrailConfig", "requestMetadata", "modelId"}
    | {"performanceConfig", "serviceTier", "projectIdentifier", "schemaVersion"}
    | {"additionalModelRequestFields", "additionalModelResponseFieldPaths"}
)
_MODEL_SETTINGS = (
    "anthropic_beta",
    "anthropic_version",
    "thinking",
    "reasoning_config",
    "reasoningConfig",
    "reasoning_effort",
)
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
            if thinking.can_drop_from(message):
                drop_if_redacted(parts, partial(thinking.drop_from, body["messages"], message))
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
        thinking.fit_to_limit(self._model_fields(), limit)
        # At its highest effort Nova takes no output limit.
        if self._nova_effort() == "high":
            self._nova_reasoning()["maxReasoningEffort"] = "medium"

    def takes_temperature(self, model: str | None) -> bool:
        thinks = thinking.is_on(self._model_fields()) or self._nova_effort() == "high"
        return super().takes_temperature(model) and (self.translated or not thinks)

    def set_temperature(self, temperature: float) -> None:
        self._configure(temperature=temperature)
        if "temperature" in self._model_fields():
            self._model_fields()["temperature"] = temperature
        if known_models.claude_version(self.model) and not self.translated:
            # Claude takes one of the two, and the temperature is the one that the Guardian chose.
            self._remove_settings("topP", "top_p")

    def suit_model(self, name: str) -> None:
        thinking.fit_to_model(self._model_fields(), name)
        if not self.takes_temperature(name):
            self._remove_settings("temperature", "topP", "top_p", "top_k")

    def text_changed(self, model: str | None) -> None:
        messages = objects_at(self.body, "messages")
        if not known_models.binds_thinking(model) or not any(map(thinking.has_thinking, messages)):
            return
        settings = self._model_fields()
        if thinking.let_provider_drop(settings):
            thinking.name_beta_in_body(settings)
            self.body["additionalModelRequestFields"] = settings
        else:
            thinking.drop_all(messages)

    def check_movable(self) -> None:
        if self.body.get("promptVariables"):
            raise CannotApply("the first provider holds this call's prompt (promptVariables)")

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return ConverseAnswer(parse_object(body, "the answer"))

    def stream_reader(self, content_type: str) -> StreamReader:
        return ConverseStream()

    def _configure(self, **settings: float) -> None:
        self.body["inferenceConfig"] = object_at(self.body, "inferenceConfig") | settings

    def _remove_settings(self, *keys: str) -> None:
        remove(object_at(self.body, "inferenceConfig"), *keys)
        remove(self._model_fields(), *keys)

    def _nova_reasoning(self) -> JsonObject:
        owners = (self._model_fields(), object_at(self.body, "inferenceConfig"))
        return next((found for owner in owners if (found := as_object(owner.get("reasoningConfig")))), {})

    def _nova_effort(self) -> object:
        reasoning = self._nova_reasoning()
        return reasoning.get("maxReasoningEffort") if reasoning.get("type") == "enabled" else None

    def _model_fields(self) -> JsonObject:
        return object_at(self.body, "additionalModelRequestFields")

    def _limits(self) -> list[tuple[JsonObject, str]]:
        owners = (object_at(self.body, "inferenceConfig"), self._model_fields())
        return [(owner, key) for owner in owners for key in _LIMITS if owner.get(key) is not None]
