"""A Guardian whose policy is the kit's emitter: steps become its contexts, and its verdicts replies."""

import asyncio
import copy
import json

from agent_hooks import AgentContextBuilder

PATIENCE = 30  # seconds


class Question:
    """An emission that waits for the agent's approver."""

    def __init__(self, request):
        self.request = request
        self.resolution = asyncio.get_running_loop().create_future()


class Bridge:
    """Answers the steps of one run. It is the emitter's resolver, and `approve` is the Guard's approver."""

    def __init__(self, tool_names):
        self.emitter = None
        self.resolver = None
        self._tool_names = sorted(tool_names)
        self._contexts = AgentContextBuilder(agent_id="ctk", framework="agent-framework", session_id="ctk")
        self._questions = asyncio.Queue()
        self._question = None
        self._emission = None
        self._proposed_calls = []
        self._requested_calls = {}
        self._model = None

    def reply_from(self, loop):
        """For `ScriptedGuardian.on().reply`, which calls it in the server's thread."""
        return lambda step: asyncio.run_coroutine_threadsafe(self._reply(step), loop).result(PATIENCE)

    async def resolve(self, request):
        """The emitter's resolver. The question travels to the adapter as an ACS `ask`."""
        self._questions.put_nowait(question := Question(request))
        return await question.resolution

    async def approve(self, _):
        """The Guard's approver, which is the vector's scripted one."""
        question = self._question
        try:
            resolution = self.resolver.resolve(question.request)
        except Exception as error:
            question.resolution.set_exception(error)
            await self._emission
            raise
        question.resolution.set_result(resolution)
        if resolution.outcome.value != "approve":
            # The adapter will not send the step again, so the emitter's record is completed here.
            await self._emission
            return False
        return True

    async def _reply(self, step):
        if "x_acs_lab_ask_answer" not in step.payload:
            context = self._context_of(step)
            if context is None:
                return None
            self._emission = asyncio.create_task(self._emit(step, context))
        asked = asyncio.create_task(self._questions.get())
        await asyncio.wait([asked, self._emission], return_when=asyncio.FIRST_COMPLETED)
        if not asked.done():
            asked.cancel()
            return self._emission.result()
        self._question = asked.result()
        details = {"approver": {"type": "human", "id": "ctk"}, "question": "Approve?", "timeout_seconds": 30}
        return {"decision": "ask", "reasoning": "An interceptor asks.", "ask_details": details}

    async def _emit(self, step, context):
        before = copy.deepcopy(context["target"])
        verdict = (await self.emitter.emit_unchecked(context)).verdict
        reasoning = verdict.reason or "No reason was given."
        if step.hook == "toolCallRequest":
            self._requested_calls[step.payload["tool"]["name"]] = context["tool_call"]
        # Also under evaluate_only: there it is the Guard's watch mode that must let the step go on.
        if not verdict.decision.permits:
            return {"decision": "deny", "reasoning": reasoning}
        after = context["target"]
        if after == before:
            return None
        if step.hook != "toolCallRequest":
            raise NotImplementedError(f"The bridge cannot turn a transform into a modify of {step.hook}")
        overrides = {name: value for name, value in after.items() if before.get(name) != value}
        return {
            "decision": "modify",
            "reasoning": reasoning,
            "modifications": {"parameter_overrides": overrides},
        }

    def _context_of(self, step):
        payload, build = step.payload, self._contexts
        match step.hook:
            case "turnStart":
                return build.agent_startup(tools_registered=self._tool_names)
            case "userMessage":
                return build.input(content=_text_of(payload))
            case "modelCallRequest":
                self._model = payload["model"]["name"]
                return build.pre_model_call(
                    model_id=self._model, messages=payload["content"]["input_messages"]
                )
            case "modelCallResult":
                return self._answer_context(payload)
            case "toolCallRequest":
                name = payload["tool"]["name"]
                call = next(call for call in self._proposed_calls if call["name"] == name)
                self._proposed_calls.remove(call)
                arguments = {key: argument["value"] for key, argument in payload["arguments"].items()}
                return build.pre_tool_call(call_id=call["id"], name=name, args=arguments)
            case "toolCallResult":
                return self._result_context(step)
            case "agentResponse":
                return build.output(content=_text_of(payload))
            case "turnEnd":
                return build.agent_shutdown(
                    reason="completed" if payload["outcome"] == "completed" else "error"
                )
        return None

    def _answer_context(self, payload):
        parts = [part for message in payload["content"]["output_messages"] for part in message["parts"]]
        calls = [
            {"id": part["id"], "name": part["name"], "args": part["arguments"]}
            for part in parts
            if part["type"] == "tool_call"
        ]
        self._proposed_calls = list(calls)
        (reason,) = payload["finish_reasons"]
        return self._contexts.post_model_call(
            model_id=self._model,
            content="".join(part["content"] for part in parts if part["type"] == "text") or None,
            tool_calls=calls,
            finish_reason="tool_calls" if reason == "tool_call" else reason,
        )

    def _result_context(self, step):
        payload = step.payload
        name = payload["tool"]["name"]
        call = self._requested_calls.pop(name)
        (output,) = payload["outputs"]
        return self._contexts.post_tool_call(
            call_id=call["id"],
            name=name,
            args=call["args"],
            value=_as_returned(output["value"]),
            is_error=payload["exit_status"] != "success",
        )


def _text_of(payload):
    return "".join(part["value"] for part in payload["content"])


def _as_returned(text):
    """The framework gives the model a tool's object as JSON text, and vectors look inside the object."""
    return json.loads(text) if text.startswith("{") else text
