"""The shell, local shell, patch, custom and computer tools."""

import base64
from importlib.resources import files
from types import SimpleNamespace

import agents
import pytest
from agents import Agent, Runner, ShellCallOutcome, ShellCommandOutput, ShellResult

from acs_harness.adapter import NEUTRAL_SENTENCE
from tests.adapters.openai_agents.helpers import SECRET, answers_with, last_input, payloads, statuses

CALL = {"id": "i1", "call_id": "c1", "status": "completed"}


def shell(act):
    def executor(request):
        (command,) = request.data.action.commands
        assert request.data.raw.action.commands == [command]
        return ShellResult([ShellCommandOutput(stdout=act(command), outcome=ShellCallOutcome("exit", 0))])

    return agents.ShellTool(executor), {"type": "shell_call", "action": {"commands": ["old"]}}


def local_shell(act):
    action = {"type": "exec", "command": ["old"], "env": {}}
    return agents.LocalShellTool(lambda request: act(*request.data.action.command)), {
        "type": "local_shell_call",
        "action": action,
    }


def patch(act):
    editor = SimpleNamespace(delete_file=lambda operation: act(operation.path))
    return agents.ApplyPatchTool(editor), {
        "type": "apply_patch_call",
        "operation": {"type": "delete_file", "path": "old"},
    }


def custom(act):
    tool = agents.CustomTool("query", "Run a query.", lambda context, text: act(text))
    return tool, {"type": "custom_tool_call", "name": "query", "input": "old"}


every_kind = pytest.mark.parametrize("kind", [shell, local_shell, patch, custom])


@pytest.fixture
def use(provider, runner, model):
    """Has the model call one tool, and gives what the tool was run with."""

    async def use(kind, *, error=None, runner=runner):
        ran = []

        def act(argument):
            ran.append(argument)
            if error:
                raise error
            return f"Code {SECRET}"

        tool, call = kind(act)
        answers_with(provider, CALL | call)
        await runner.run(Agent("a", model=model, tools=[tool]), "Hello")
        return ran

    return use


@every_kind
async def test_an_allowed_call_is_unchanged(guardian, provider, use, kind):
    assert await use(kind) == await use(kind, runner=Runner) == ["old"]
    assert provider.requests[1].json == provider.requests[3].json
    assert "old" in str(payloads(guardian, "toolCallRequest")) and statuses(guardian) == ["success"]


@every_kind
async def test_a_denied_call_does_not_run(guardian, provider, use, kind):
    guardian.on("toolCallRequest").deny()
    assert await use(kind) == [] and NEUTRAL_SENTENCE in str(last_input(provider))


@every_kind
async def test_arguments_and_result_are_redacted(guardian, provider, use, kind):
    guardian.on("toolCallRequest").redact("old", "new")
    guardian.on("toolCallResult").redact(SECRET)
    assert await use(kind) == ["new"]
    assert "Code [REDACTED]" in str(last_input(provider)) and SECRET not in provider.requests[-1].text


@every_kind
async def test_a_denied_result_is_withheld(guardian, provider, use, kind):
    guardian.on("toolCallResult").deny()
    await use(kind)
    assert NEUTRAL_SENTENCE in str(last_input(provider)) and SECRET not in provider.requests[-1].text


@every_kind
async def test_an_errors_text_is_judged(guardian, provider, use, kind):
    guardian.on("toolCallResult").redact(SECRET)
    await use(kind, error=OSError(f"No {SECRET}"))
    assert statuses(guardian) == ["failure"] and "No [REDACTED]" in str(last_input(provider))


@pytest.mark.parametrize(
    ("kind", "override"),
    [
        (shell, {"commands": "ls"}),
        (shell, {"cwd": "/"}),
        (local_shell, {"env": 1}),
        (patch, {"type": "x"}),
        (custom, {"input": 1}),
    ],
)
async def test_arguments_that_the_tool_cannot_take_block_it(guardian, provider, use, kind, override):
    guardian.on("toolCallRequest").override(**override)
    assert await use(kind) == []
    assert statuses(guardian) == ["blocked"] and NEUTRAL_SENTENCE in str(last_input(provider))


@pytest.mark.parametrize(("outcome", "status"), [(("exit", 2), "failure"), (("timeout",), "timeout")])
async def test_a_shells_own_outcome_is_the_status(guardian, use, outcome, status):
    tool = agents.ShellTool(lambda _: ShellResult([ShellCommandOutput(outcome=ShellCallOutcome(*outcome))]))
    await use(lambda act: (tool, shell(act)[1]))
    assert statuses(guardian) == [status]


def computer(act):
    methods = dict.fromkeys(agents.Computer.__abstractmethods__, None)
    methods |= {"environment": "browser", "dimensions": (8, 8)}
    methods |= {"type": lambda self, text: act(text), "screenshot": lambda self: "U0NSRUVO"}
    call = {
        "type": "computer_call",
        "actions": [{"type": "type", "text": "old"}],
        "pending_safety_checks": [],
    }
    return agents.ComputerTool(type("Screen", (agents.Computer,), methods)()), call


async def test_a_computers_actions_are_redacted(guardian, provider, use):
    guardian.on("toolCallRequest").redact("old", "new")
    assert await use(computer) == ["new"] and last_input(provider)["output"]["image_url"].endswith("U0NSRUVO")
    (output,) = payloads(guardian, "toolCallResult")[0]["outputs"]
    assert (output["value"]["type"], output["value"]["size"]) == ("media", 6)


@pytest.mark.parametrize(("hook", "ran"), [("toolCallRequest", []), ("toolCallResult", ["old"])])
async def test_a_refused_computer_call_gets_a_picture_of_the_sentence(guardian, provider, use, hook, ran):
    guardian.on(hook).deny()
    assert await use(computer) == ran
    picture = base64.b64decode(last_input(provider)["output"]["image_url"].partition(",")[2])
    assert picture == (files("acs_harness_openai_agents") / "blocked.png").read_bytes()
