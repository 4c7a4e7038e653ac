"""The method names, and which of them each `hooks` setting sends."""

ACS_VERSION = "0.1.0"

HELLO = "handshake/hello"
PING = "system/ping"
SESSION_START = "steps/sessionStart"
SESSION_END = "steps/sessionEnd"
TURN_START = "steps/turnStart"
TURN_END = "steps/turnEnd"
SUBAGENT_START = "steps/subagentStart"
SUBAGENT_STOP = "steps/subagentStop"
USER_MESSAGE = "steps/userMessage"
AGENT_RESPONSE = "steps/agentResponse"
TOOL_CALL_REQUEST = "steps/toolCallRequest"
TOOL_CALL_RESULT = "steps/toolCallResult"
KNOWLEDGE_RETRIEVAL = "steps/knowledgeRetrieval"
MODEL_CALL_REQUEST = "steps/modelCallRequest"
MODEL_CALL_RESULT = "steps/modelCallResult"

LIFECYCLE = (SESSION_START, TURN_START, SUBAGENT_START, SUBAGENT_STOP, TURN_END, SESSION_END, PING)
TEXT_HOOKS = (USER_MESSAGE, TOOL_CALL_REQUEST, TOOL_CALL_RESULT, AGENT_RESPONSE, KNOWLEDGE_RETRIEVAL)
TOOL_HOOKS = (TOOL_CALL_REQUEST, TOOL_CALL_RESULT)
MODEL_HOOKS = (MODEL_CALL_REQUEST, MODEL_CALL_RESULT)

HOOK_SETS = {
    "all": LIFECYCLE + TEXT_HOOKS + MODEL_HOOKS,
    "model": LIFECYCLE + MODEL_HOOKS,
    "standard": LIFECYCLE + TEXT_HOOKS,
}
