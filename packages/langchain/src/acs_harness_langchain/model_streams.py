"""Keeps back what a model tells its callbacks, which is how tokens get into a graph's streams."""

from __future__ import annotations

import copy
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from acs_harness.adapter import Flow, Invoke


class HeldTokens(BaseCallbackHandler):
    run_inline = True

    def __init__(self, manager: Any) -> None:
        self._manager = manager
        self._events: list[tuple[str, Any, dict[str, Any]]] = []
        # For the model. Its handlers are replaced, not its methods, because `get_sync()` copies only those.
        self.manager = copy.copy(manager)
        self.manager.handlers = [self]

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **_: Any) -> None:
        self._events.append(("on_llm_new_token", token, {"chunk": chunk}))

    def on_text(self, text: str, **_: Any) -> None:
        self._events.append(("on_text", text, {}))

    def on_stream_event(self, event: Any, **_: Any) -> None:
        self._events.append(("on_stream_event", event, {}))

    def replace(self, text: str, chunk: Any) -> None:
        """After a redaction: if the model sent tokens, the whole new text is sent as one."""
        sent_tokens = any(name == "on_llm_new_token" for name, _, _ in self._events)
        self._events = [("on_llm_new_token", text, {"chunk": chunk})] if sent_tokens and chunk else []

    def release(self) -> Flow[None]:
        events, self._events = self._events, []
        for name, value, kwargs in events:
            yield Invoke(lambda: getattr(self._manager, name)(value, **kwargs))  # noqa: B023
