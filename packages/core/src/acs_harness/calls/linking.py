"""The application's side of a model call that a gateway will continue."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from functools import cache

from acs_harness.errors import Denied
from acs_harness.protocol import methods
from acs_harness.protocol.decisions import DENY, Decision
from acs_harness.protocol.links import LINK_HEADER, read_link
from acs_harness.routes import ModelRoute, Server
from acs_harness.runs.turn import Turn

logger = logging.getLogger("acs_harness")


class Linking:
    """A gateway has one Guardian, so only the innermost Guard that has gateways links the call."""

    def __init__(self, turns: Iterable[Turn], server: Server | None, path: str) -> None:
        self._turn = next((turn for turn in turns if turn.harness.settings.gateways), None)
        self._gateways = self._turn.harness.settings.gateways if self._turn else ()
        self.asks_gateway = any(gateway.serves(server, path) for gateway in self._gateways)
        self._link: str | None = None

    def providers(self, turn: Turn, asked: str) -> list[str]:
        """Those that are gateways, of the one that was asked and the routes that a verdict may choose."""
        if turn is not self._turn or turn.terms is None or not turn.terms.additions.get("links"):
            return []
        routes = [name for name, route in turn.harness.settings.routes.items() if self._has(route)]
        return [asked, *routes] if self.asks_gateway else routes

    def take(self, turn: Turn, decision: Decision | None) -> None:
        if turn is self._turn and decision and (link := read_link(decision.policy_data.get("link"))):
            self._link = str(link)

    def headers(self, route: ModelRoute | None) -> tuple[tuple[str, str], ...]:
        """For the request as it leaves. No host but a gateway gets the link."""
        if self._link and (self.asks_gateway if route is None else self._has(route)):
            return ((LINK_HEADER, self._link),)
        return ()

    def _has(self, route: ModelRoute) -> bool:
        return any(gateway.serves_route(route) for gateway in self._gateways)


@cache
def warn_of_unguarded_gateway(server: Server) -> None:
    logger.warning(
        "The gateway at %s:%d did not take the link, so its calls are charged to no budget, and no rule sees "
        "where they go. Give it acs-harness's callback, or take it out of gateways (ACS_HARNESS_GATEWAYS).",
        *server,
    )


def gateways_refusal(verdicts: Iterable[Decision]) -> Denied:
    """The Guardian repeats its refusal in the verdict on the application's result."""
    for verdict in verdicts:
        if verdict.kind == DENY and isinstance(method := verdict.policy_data.get("refused_at"), str):
            return Denied(method=method, reasoning=verdict.reasoning, reason_codes=verdict.reason_codes)
    return Denied(
        method=methods.MODEL_CALL_REQUEST,
        reasoning="The gateway refused the call. Its log and its audit file have the reason.",
        reason_codes=["gateway_refused"],
    )
