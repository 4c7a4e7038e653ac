"""A model request as it now stands: described for modelCallRequest, and changed as a modify says."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from acs_harness.calls.masks import memory_of
from acs_harness.calls.providers import provider_of_host, route_name_at
from acs_harness.calls.tool_traces import trace_tools
from acs_harness.calls.tuning import Tuning
from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.content import Content
from acs_harness.formats.estimate import estimate_tokens
from acs_harness.formats.model import ModelRequest
from acs_harness.masking.requests import mask_known_values, redactions_to_apply
from acs_harness.protocol.envelope import Json, known
from acs_harness.protocol.modifications import Modifications, Redaction
from acs_harness.protocol.placeholders import RESTORED_OPERATIONS
from acs_harness.routes import ModelRoute, Server
from acs_harness.runs.turn import Turn
from acs_harness.translation import Translation

_OVERRIDES = ("model", "server", "max_tokens", "temperature")


class Outgoing:
    def __init__(
        self, request: ModelRequest, server: Server | None, path: str, provider: str | None, *, movable: bool
    ) -> None:
        self.request = request
        self.tuning = Tuning(request)
        self.server = server
        self.route: ModelRoute | None = None
        self.translation: Translation | None = None
        self.edited = False
        self._movable = movable
        self._path = path
        self._frameworks_provider = provider
        self._route_name: str | None = None

    @cached_property
    def content(self) -> Content | None:
        return self.request.content()

    def destination(self, routes: Mapping[str, ModelRoute]) -> Json:
        address, port = self.server or (None, None)
        return known(model=self.tuning.model, provider=self._provider(routes), address=address, port=port)

    def payload(self, turn: Turn, additions: Json, *, with_content: bool = True) -> Json:
        request, server = self.request, self.server
        if request.stored_answer:
            additions = {**additions, "stored_answer": True}
        payload = known(
            operation=request.operation,
            model=known(name=self.tuning.model, provider=self._provider(turn.harness.settings.routes)),
            server=server._asdict() if server else None,
            max_tokens=self.tuning.max_tokens,
            temperature=self.tuning.temperature,
            stream=request.stream,
            x_harness=additions,
        )
        if not with_content:
            return payload
        content, sends_content = self.content, turn.harness.emitter.sends_content
        if content is None:
            if sends_content:
                raise Unreadable("the Guardian is to see the content, and this request's format is unknown")
            return payload
        sessions = [turn.session] if turn.parent is None else [turn.session, turn.parent.session]
        in_history, in_instructions = trace_tools(content, sessions)
        payload["x_harness"] = {
            **additions,
            "tools_in_history": in_history,
            "tool_text_in_instructions": in_instructions,
        }
        if estimate := estimate_tokens(content):
            payload["estimated_input_tokens"] = estimate
        if sends_content:
            payload["content"] = content.to_json()
        return payload

    def apply(self, change: Modifications, turn: Turn, fixed: str | None, frozen: str | None) -> list[str]:
        """Returns what changed. `fixed` says why the destination cannot, and `frozen` why nothing can."""
        if change.content is not None:
            raise CannotApply("modified_content has no meaning for a model request")
        overrides = change.overrides
        if not overrides.keys() <= set(_OVERRIDES):
            raise CannotApply(f"the only parameter overrides of a model call are {', '.join(_OVERRIDES)}")
        routes = turn.harness.settings.routes
        model, provider = _model_override(overrides)
        route_name = self._route_for(routes, provider, overrides)
        tuning = self.tuning
        limit, temperature = tuning.limit_in(overrides), tuning.temperature_in(overrides)
        model = None if model == tuning.model else model
        wanted = {
            "server": route_name is not None,
            "model": model is not None,
            "max_tokens": limit is not None,
            "temperature": temperature is not None,
            "content": self._edit_text(change, turn),
        }
        if frozen and any(wanted.values()):
            raise CannotApply(frozen)
        if fixed and (wanted["server"] or wanted["model"]):
            raise CannotApply(fixed)

        if route_name is not None:
            if not self._movable:
                raise CannotApply("only the wire gate can move a call, and this one was judged at the seam")
            self.request.check_movable()
            self.route, self._route_name = routes[route_name], route_name
            self.server = self.route.server
        translates = self.route is not None and Translation.is_needed(self.request, self.route.api)
        if translates:
            self.request.will_be_translated()
        changes = ["server"] if route_name is not None else []
        changes += tuning.change(model, limit, temperature, moved=self.route is not None)
        if wanted["content"]:
            self.request.text_changed(tuning.model)
            changes.append("content")
        if translates and changes:
            # Translating now makes what cannot be carried a refusal of this step, before anything is allowed.
            self.translation = Translation(self.request, tuning.model)
        self.edited = self.edited or bool(changes)
        return changes

    def _edit_text(self, change: Modifications, turn: Turn) -> bool:
        """True if it changed anything."""
        content = self.content if turn.harness.emitter.sends_content else None
        masking, redactions = change.masking, change.redactions
        if masking is None or content is None:
            if redactions:
                redact_content(content, redactions)
            return bool(redactions)
        memory = memory_of(turn)
        memory.learn(masking.rules)
        redactions = redactions_to_apply(content, redactions, masking)
        redact_content(content, redactions)
        for_good = self.request.operation not in RESTORED_OPERATIONS
        return mask_known_values(content, memory, masking.idle, for_good=for_good) or bool(redactions)

    def _provider(self, routes: Mapping[str, ModelRoute]) -> str:
        if self.route is not None and routes.get(self._route_name or "") is self.route:
            return str(self._route_name)
        name = route_name_at(routes, self.server, self._path) if routes else None
        if name is None and self.route is None:
            name = self._frameworks_provider
        return name or (provider_of_host(self.server.address) if self.server else "unknown")

    def _route_for(
        self, routes: Mapping[str, ModelRoute], provider: str | None, overrides: Json
    ) -> str | None:
        """The route to move to, or None if the call already goes where the Guardian wants it."""
        server = None
        if "server" in overrides:
            given = overrides["server"]
            if not (isinstance(given, dict) and isinstance(given.get("address"), str) and "port" in given):
                raise CannotApply("a server override needs an address and a port")
            server = Server(given["address"].lower(), given["port"])
        keeps_provider = provider in (None, self._provider(routes))
        if keeps_provider and server in (None, self.server):
            return None
        names = [name for name, route in routes.items() if server in (None, route.server)]
        if provider in names:
            return provider
        if keeps_provider and names:
            return names[0]
        wanted = server if keeps_provider else provider
        raise CannotApply(f"no configured route matches {wanted}. Add one to routes (ACS_HARNESS_ROUTES)")


def redact_content(content: Content | None, redactions: list[Redaction]) -> None:
    if content is None:
        raise CannotApply("a redaction needs the content. Set send_content=True (ACS_HARNESS_SEND_CONTENT)")
    if any(path[0] != "content" for path, _ in redactions):
        raise CannotApply("a redaction of a model call must point into /content")
    content.redact_all((path[1:], replacement) for path, replacement in redactions)


def _model_override(overrides: Json) -> tuple[str | None, str | None]:
    if "model" not in overrides:
        return None, None
    given: Any = overrides["model"]
    if isinstance(given, str):
        given = {"name": given}
    if not (
        isinstance(given, dict)
        and given
        and given.keys() <= {"name", "provider"}
        and all(isinstance(value, str) and value for value in given.values())
    ):
        raise CannotApply("a model override is a name, or an object with a name, a provider or both")
    return given.get("name"), given.get("provider")
