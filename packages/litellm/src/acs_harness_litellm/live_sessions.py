"""Refuses what the seam gate cannot judge: live sessions, batch jobs, and some calls with no wire gate."""

from __future__ import annotations

from functools import partial
from typing import Any

from acs_harness.adapter import Flow, Invoke, current_run
from acs_harness_litellm.diverting import Arguments, Original
from acs_harness_litellm.runs import guard_functions

NO_REALTIME = "A realtime session cannot be judged call by call. Use a request-and-answer API."
_NO_BATCHES = "A batch job cannot be judged call by call. Send its requests one by one."
_NEEDS_WIRE = "Only the wire gate can read this kind of call. Leave wire (ACS_HARNESS_WIRE) on."


def refuse(why: str, original: Original, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    """Sends the call only in watch mode."""
    run = current_run()
    assert run is not None, "guard_functions opens a Run around each attempt"

    def flow() -> Flow[Any]:
        # The audit line needs a session.
        yield from run.start()
        run.refuse_unjudgeable(why)
        return (yield Invoke(partial(original.call, *args, **kwargs)))

    return original.drive(flow())


def leave_to_wire(original: Original, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    run = current_run()
    return (
        original.call(*args, **kwargs)
        if run and run.uses_wire
        else refuse(_NEEDS_WIRE, original, args, kwargs)
    )


guard_functions(
    ["batches.main:{,a}create_batch"], partial(refuse, _NO_BATCHES), why=_NO_BATCHES, action="refuses"
)
guard_functions(
    [
        "responses.main:_aresponses_websocket",
        "realtime_api.main:{_arealtime,arealtime_calls,arealtime_translation_calls}",
        "realtime_api.main:acreate_realtime_{client_secret,translation_client_secret,transcription_session}",
    ],
    partial(refuse, NO_REALTIME),
    why=NO_REALTIME,
    action="refuses",
)
guard_functions(
    [
        "responses.main:{,a}{compact,get,cancel}_responses",
        "interactions.main:{,a}{create,get}",
        "passthrough.main:{,a}llm_passthrough_route",
        "assistants.main:{run_thread,arun_thread,add_message,a_add_message}",
        "evals.main:{,a}create_run",
        "main:acount_tokens",
    ],
    leave_to_wire,
    why="A Run for a call that only the wire gate can read. With `wire=False` it is refused",
)
