"""The model seam: the method in which a chat or embedding client sends.

Chat middleware is too far out. Compaction and other middleware change the request after it, and it never
sees a summarizer, a judge or a `Raw` client.
"""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from agent_framework import (
    BaseChatClient,
    BaseEmbeddingClient,
    Message,
)

from acs_harness.adapter import (
    call_model,
    current_run,
    for_every_subclass,
    run_async,
    with_purpose,
)
from acs_harness_agent_framework import hooks
from acs_harness_agent_framework.destinations import reaches_wire
from acs_harness_agent_framework.model_calls import EmbeddingCall, PlainCall, StreamedCall, with_options
from acs_harness_agent_framework.responses import Responses
from acs_harness_agent_framework.subclasses import (
    gate_definition,
    gate_first,
    gate_instance,
    last_owner,
)

# In `client_kwargs`, on an agent's own calls. It holds that run's `Responses`, and no client receives it.
MAIN_CALL = "_acs_harness_main_call"
_SEND = "_inner_get_response"


def install() -> None:
    for_every_subclass(BaseChatClient, _gate_chat_class)
    for_every_subclass(BaseEmbeddingClient, lambda kind: gate_first(kind, "get_embeddings", _embed))
    hooks.CALL_CLIENT.wrap(_gating_replaced_methods)
    hooks.SUMMARIZE.wrap(_as_compaction)


def watch_judges() -> None:
    hooks.MAKE_JUDGE.wrap(_gating_the_judge)


def gate_client(client: Any) -> None:
    """Gate a client that only has the protocol's shape. Subclasses of `BaseChatClient` are gated already."""
    if isinstance(client, BaseChatClient):
        return
    method = client.get_response
    if inspect.ismethod(method) and (owner := last_owner(type(method.__self__), "get_response")):
        if owner is not BaseChatClient:
            gate_definition(owner, "get_response", _get_response)
    else:
        gate_instance(client, "get_response", _get_response)


def _gate_chat_class(kind: type) -> None:
    gate_first(kind, _SEND, _inner_get_response)
    if (owner := last_owner(kind, "get_response")) not in (None, BaseChatClient):
        gate_definition(owner, "get_response", _get_response)


def _gating_replaced_methods(original: Callable[..., Any]) -> Callable[..., Any]:
    def get_response(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        # The method may have been replaced since the class was defined.
        if _SEND not in vars(self):
            gate_first(type(self), _SEND, _inner_get_response)
        elif current_run() is not None:
            gate_instance(self, _SEND, _inner_get_response)
        return original(self, *args, **kwargs)

    return get_response


def _as_compaction(original: Callable[..., Awaitable[bool]]) -> Callable[..., Any]:
    async def summarize(self: Any, /, *args: Any, **kwargs: Any) -> bool:
        if current_run() is None:
            return await original(self, *args, **kwargs)
        gate_client(self.client)
        with with_purpose("compaction"):
            return await original(self, *args, **kwargs)

    return summarize


def _gating_the_judge(original: Callable[..., Any]) -> Callable[..., Any]:
    def build_judge_condition(judge_client: Any, *args: Any, **kwargs: Any) -> Any:
        judge, next_message = original(judge_client, *args, **kwargs)

        async def gated_judge(**state: Any) -> Any:
            if current_run() is not None:
                gate_client(judge_client)
            return await judge(**state)

        return gated_judge, next_message

    return build_judge_condition


def _inner_get_response(client: object, send: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    responses = kwargs.pop(MAIN_CALL, None)
    if current_run() is None:
        return send(*args, **kwargs)
    messages, resend = _take_input(send, "messages", args, kwargs)
    named: dict[str, Any] = {name: kwargs.pop(name) for name in ("stream", "options") if name in kwargs}

    def send_with(messages: Sequence[Message], options: Any, kwargs: Mapping[str, Any]) -> Any:
        return resend(messages, **with_options(named, options), **kwargs)

    return _call(client, send_with, messages, named, kwargs, responses, reaches_wire(client, _SEND))


def _get_response(client: object, send: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    kwargs = dict(named.get("client_kwargs") or {})
    if (responses := kwargs.pop(MAIN_CALL, None)) is not None:
        named["client_kwargs"] = kwargs
    if current_run() is None:
        return send(*args, **named)
    messages, resend = _take_input(send, "messages", args, named)

    def send_with(messages: Sequence[Message], options: Any, kwargs: Mapping[str, Any]) -> Any:
        return resend(
            messages, **with_options(named, options) | ({"client_kwargs": kwargs} if kwargs else {})
        )

    return _call(client, send_with, messages, named, kwargs, responses, False)


def _take_input(
    send: Callable[..., Any], name: str, args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[Any, Callable[..., Any]]:
    """The first argument, and `send` taking that by position. All other arguments end up in `kwargs`."""
    if len(args) > 1 or not (args or name in kwargs):
        # A subclass may name its parameters otherwise, or take more of them by position.
        name, *others = inspect.signature(send).parameters
        kwargs.update(zip(others, args[1:], strict=False))
    if args:
        return args[0], send
    return kwargs.pop(name), lambda given, /, **rest: send(**{name: given}, **rest)


def _call(
    client: object,
    send_with: Callable[..., Any],
    messages: Sequence[Message],
    named: Mapping[str, Any],
    kwargs: Mapping[str, Any],
    responses: Responses | None,
    on_wire: bool,
) -> Any:
    if responses is not None and responses.run is not current_run():
        responses = None
    kind = StreamedCall if named.get("stream") else PlainCall
    return kind(client, send_with, messages, named.get("options"), kwargs, responses, on_wire).result()


def _embed(client: object, send: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    if current_run() is None:
        return send(*args, **named)
    values, resend = _take_input(send, "values", args, named)
    if not len(values):
        return resend(values, **named)
    return run_async(call_model(EmbeddingCall(client, resend, values, named)))
