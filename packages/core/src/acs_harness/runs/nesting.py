"""The Runs that an adapter or the application opens, and how each takes its place among those around it."""

from __future__ import annotations

from abc import abstractmethod

from acs_harness.errors import Denied
from acs_harness.judging.harness import Harness
from acs_harness.runs.current import frame_at
from acs_harness.runs.identity import Identity
from acs_harness.runs.run import Frame, Run
from acs_harness.runs.turn import SubagentTurn, Turn
from acs_harness.runtime.context import FRAME
from acs_harness.runtime.flow import Flow


class _NestingRun(Run):
    def __init__(
        self, harness: Harness, identity: Identity, *, denied: type[Denied] = Denied, responds: bool = True
    ) -> None:
        super().__init__(harness, identity, denied=denied, responds=responds)
        # A stream may be read elsewhere than it was made, and belongs to the Run where it was made.
        self._made_in = FRAME.get()

    def attach(self) -> None:
        made_in, self._made_in = self._made_in, None
        frame = frame_at(made_in if isinstance(made_in, Frame) and made_in.run.live else FRAME.get())
        self.outer = frame.run if frame else None
        host = self.outer.nearest(self.harness) if self.outer else None
        if frame is None or host is None:
            own = Turn(self.harness, self.identity)
        else:
            host.has_inner_run = True
            own = self._turn_inside(host, frame.tool_request_id)
        around = self.outer.inherited_turns if self.outer else ()
        turns = (own, *(turn for turn in around if turn.harness is not self.harness))
        for turn in turns:
            turn.hold()
        self._go_live(turns)

    @abstractmethod
    def _turn_inside(self, host: Run, tool_request_id: str | None) -> Turn:
        """Settles this Run's identity and turn. `host` is the nearest Run around it of the same Guard."""


class AgentRun(_NestingRun):
    """One invocation of an agent. It fills the turn of a scope around it, or is an agent's subagent."""

    def start(self) -> Flow[None]:
        yield from super().start()
        for turn in reversed(self.turns):
            yield from turn.open()

    def _turn_inside(self, host: Run, tool_request_id: str | None) -> Turn:
        turn, given = host.turns[0], self.identity
        if host.framework is None:
            self.identity = host.identity._replace(agent=None, platform=None, model=None).over(given)
            return turn if turn.claim(self.identity) else Turn(self.harness, self.identity)
        caller = turn.identity._replace(agent=given.agent, platform=given.platform, model=given.model)
        self.identity = caller.over(given)
        return SubagentTurn(self.harness, self.identity, turn, tool_request_id)


class ScopeRun(_NestingRun):
    """One `guard.scope`. Its turn opens at its first step, so that an agent inside can still name it."""

    def _turn_inside(self, host: Run, tool_request_id: str | None) -> Turn:
        turn, given = host.turns[0], self.identity
        around = turn.identity if host.framework else host.identity
        if around.user is not None and given.user not in (None, around.user):
            # A scope for another user does not inherit this user's roles.
            around = around._replace(roles=None)
        self.identity = given.over(around)
        # A scope in an agent's tool must not be a way out of the agent's session.
        stays_in_session = host.framework or (turn.is_claimed and self.identity.session is None)
        if given.session is None and stays_in_session:
            return SubagentTurn(self.harness, self.identity, turn, tool_request_id)
        if given.labels and not turn.is_claimed and self.identity.same_conversation(around):
            # The scope around this one has no session yet, and this one's labels must reach it when it has.
            host.identity = turn.identity = around.with_labels(given.labels)
        return Turn(self.harness, self.identity)
