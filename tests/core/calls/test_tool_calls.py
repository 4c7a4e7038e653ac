"""A tool call keeps its turn open, and each Guard that allowed it gets its result."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from acs_harness.adapter import call_tool, current_run, run_async, run_sync
from acs_harness.testing import ScriptedGuardian
from tests.core.toy import ToyModel, arun_agent


def look_up():
    return run_async(call_tool(current_run(), "look_up", {}, lambda arguments: "Found."))


class SlowApprover:
    def __init__(self):
        self.asked, self.agrees = asyncio.Event(), asyncio.Event()

    async def __call__(self, request):
        self.asked.set()
        return await self.agrees.wait()


async def test_the_turn_waits_for_a_tool_call_that_waits_for_its_approval(guardian):
    approver = SlowApprover()
    guardian.on("toolCallRequest").ask()
    async with guardian.guard(approver=approver).scope():
        task = asyncio.create_task(look_up())
        await approver.asked.wait()
    approver.agrees.set()
    assert (await task).value == "Found."
    assert guardian.hooks[-3:] == ["toolCallResult", "turnEnd", "sessionEnd"]


async def test_a_cancellation_at_one_guards_result_leaves_the_other_guard_its_own(guardian):
    approver = SlowApprover()
    with ScriptedGuardian() as outer:
        outer.on("toolCallResult").ask()
        async with outer.guard(approver=approver).scope():
            task = asyncio.create_task(arun_agent(guardian.guard(), look_up))
            await approver.asked.wait()
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
    assert guardian.hooks[-3:] == ["toolCallResult", "turnEnd", "sessionEnd"]
    assert guardian.received("toolCallResult")[0].payload["outputs"] == []


def test_the_outputs_of_parallel_tools_are_all_traced_into_the_instructions(guardian, request):
    names = [f"tool_{number:02}" for number in range(16)]
    outputs = {name: [f"Line {line} of what {name} found." for line in range(16)] for name in names}

    def run_tool(name):
        run_sync(call_tool(current_run(), name, {}, lambda arguments: outputs[name]))

    request.addfinalizer(partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(1e-6)
    with guardian.guard().scope(), ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(run_tool, names))
        ToyModel().ask(messages=[{"role": "system", "content": str(outputs)}])
    [asked] = guardian.received("modelCallRequest")
    assert asked.payload["x_harness"]["tool_text_in_instructions"] == names
