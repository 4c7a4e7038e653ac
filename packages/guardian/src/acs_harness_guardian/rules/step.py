"""One step, as rules see it: plain values, with no envelope and no store behind them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

from acs_harness.text.matchers import Matcher
from acs_harness_guardian.conditions.expressions import NotGiven
from acs_harness_guardian.prices.pricing import PriceList
from acs_harness_guardian.text.passages import Holds, Passage, passage
from acs_harness_guardian.text.search import Search

DETACHED = (
    "it needs the session or the caller, and the call is detached from its run; "
    "make the call inside the run, or in a guard.scope() of its own"
)

# An address and a port.
Server = tuple[str, int]


class Destination(NamedTuple):
    model: str
    provider: str
    # None for a route whose harness has not said where it is.
    server: Server | None

    def variables(self) -> dict[str, Any]:
        address, port = self.server or ("", 0)
        server = {"server.address": address, "server.port": port} if self.server else {}
        return {"model.name": self.model, "model.provider": self.provider, **server}


@dataclass(repr=False, eq=False)
class Step:
    """`values` holds variables by name. A rule that needs one that is not there cannot be evaluated."""

    method: str
    values: dict[str, Any]
    prices: PriceList
    _: KW_ONLY
    # In seconds since 1970. It chooses a budget's period.
    now: float = 0.0
    # Whose `per: session` and `per: turn` budgets it draws on. A subagent's are its parent's.
    family_id: str = ""
    turn_id: str = ""
    # The conversation's labels, and those that only watched rules have put on it.
    labels: Sequence[str] = ()
    watched_labels: Sequence[str] = ()
    detached: bool = False
    # The harness will go ahead with the step as it is, whatever the verdict.
    harness_watches: bool = False
    # Its key has `tenants`, so it draws on no account that the users of other tenants share.
    tenant_bound: bool = False
    # The harness can put masked values back in an answer.
    restores: bool = True
    # The harness's routes. None where it does not say, and then any route is taken to be there.
    routes: Mapping[str, Server | None] | None = None
    # The key that is kept in the state, if a rule that may hold needs it.
    secret: bytes = b""
    # The rest describe a model request.
    max_tokens: int | None = None
    temperature: float | None = None
    tier: Any = None
    tools_in_history: Sequence[str] = ()
    # The providers, among its own and the routes, that are gateways and will continue the call.
    gateways: Sequence[str] = ()
    # It fetches an answer that an earlier call has paid for.
    stored_answer: bool = False
    _search: Search | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.labels = self.values.setdefault("session.labels", list(self.labels))

    def value_of(self, variable: str) -> Any:
        if variable not in self.values:
            self.values[variable] = self._work_out(variable)
        return self.values[variable]

    def passages(self) -> list[Passage]:
        return self.search().passages

    def search(self) -> Search:
        if self._search is None:
            self._search = Search(self._find_passages())
        return self._search

    def detected(self, matchers: Sequence[Matcher]) -> list[str]:
        """The variable `detected`, as far as a rule that looks for these kinds can tell."""
        return self.values["detected"] if "detected" in self.values else self.search().kinds(matchers)

    def found(self) -> dict[str, int]:
        return dict(self._search.found) if self._search else {}

    def lacks_label(self, label: str, *, watched: bool) -> bool:
        return label not in self.labels and not (watched and label in self.watched_labels)

    def destination(self) -> Destination:
        """Where the harness would send the call if no rule moved it."""
        server = self.value_of("server.address"), self.value_of("server.port")
        return Destination(self.value_of("model.name"), self.value_of("model.provider"), server)

    def _work_out(self, variable: str) -> Any:
        raise NotGiven(f"`{variable}` is not known")

    def _find_passages(self) -> list[Passage]:
        return [passage(("text",), self.value_of("text"), Holds.STRINGS)]
