"""The hooks at which rules are tried."""

from acs_harness.protocol import methods

STEP_METHODS = tuple(method for method in methods.HOOK_SETS["all"] if method != methods.PING)
# These tell of something that is over, so no rule can stop them.
CLOSING_METHODS = (methods.TURN_END, methods.SUBAGENT_STOP, methods.SESSION_END)
DENIABLE_METHODS = tuple(method for method in STEP_METHODS if method not in CLOSING_METHODS)
ANSWER_METHODS = (methods.MODEL_CALL_RESULT, methods.AGENT_RESPONSE)


def hook_name(method: str) -> str:
    return method.removeprefix("steps/")
