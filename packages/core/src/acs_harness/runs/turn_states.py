"""The states of a turn, and the events that move it from one to the next."""

from __future__ import annotations

from typing import Literal

# new      Nothing has been sent, and an adapter may still say whom the turn serves.
# claimed  It is settled whom the turn serves, and the Guardian has yet to allow it.
# open     Its steps go to the Guardian.
# refused  Its start was refused, and so is each of its steps.
# unused   It was let go before it had opened, so there is no turnEnd to send.
# closed   It is over. A step that comes late is still judged, or still refused.
State = Literal["new", "claimed", "open", "refused", "unused", "closed"]
Event = Literal["claim", "allow", "refuse", "lose_session", "let_go"]

# A step in one of these states must first open the turn.
UNOPENED: frozenset[State] = frozenset({"new", "claimed", "unused"})

# An event that a state does not list leaves it as it is.
_TRANSITIONS: dict[State, dict[Event, State]] = {
    "new": {"claim": "claimed", "let_go": "unused"},
    "claimed": {"allow": "open", "refuse": "refused", "let_go": "unused"},
    "open": {"lose_session": "claimed", "let_go": "closed"},
    "refused": {"let_go": "closed"},
    # A step that races with the end of its Run opens the turn all the same, or it would go unjudged.
    "unused": {"allow": "closed", "refuse": "closed"},
    "closed": {},
}


def state_after(state: State, event: Event) -> State:
    return _TRANSITIONS[state].get(event, state)
