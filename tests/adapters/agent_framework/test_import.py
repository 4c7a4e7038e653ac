"""Importing the adapter patches only what can be built before the one line runs."""

import subprocess
import sys

from acs_harness_agent_framework.patches import PATCHES

PROGRAM = """
import asyncio, sys
from agent_framework import Agent, AgentLoopMiddleware, MCPStdioTool
from acs_harness import Denied
from acs_harness.testing import ScriptedGuardian
from acs_harness_agent_framework import acs_middleware
from tests.adapters.agent_framework import mcp_server
from tests.adapters.agent_framework.helpers import Client, ProtocolClient, RawClient, about, call, calls_of

async def main(guardian):
    judge = AgentLoopMiddleware.with_judge(ProtocolClient(model="judge"))
    sampler = RawClient("Advice", model="sampler")
    options = {"load_prompts": False, "client": sampler, "sampling_approval_callback": lambda _: True}
    async with MCPStdioTool("advisor", sys.executable, args=["-I", mcp_server.__file__], **options) as server:
        guardian.on("modelCallRequest", when=about("judge")).deny()
        middleware = [judge, *acs_middleware(guardian.guard())]
        try:
            await Agent(Client(call("consult"), "Done."), tools=[server], middleware=middleware).run("Hi")
        except Denied:
            print(*(model for model, _, _ in calls_of(guardian)))

with ScriptedGuardian() as guardian:
    asyncio.run(main(guardian))
"""


def test_a_judge_and_a_connection_that_are_older_than_the_line_are_judged(pytestconfig):
    early = [patch.target.rpartition(":")[2] for patch in PATCHES.declared if patch.when == "import"]
    assert early == ["_build_judge_condition(judge_client)", "MCPTool.sampling_callback"]
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=pytestconfig.rootpath, capture_output=True, text=True
    )
    assert done.stdout.split() == ["local", "sampler", "local", "judge"], done.stderr
