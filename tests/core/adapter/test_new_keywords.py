"""A wrapped function that a newer release of its framework has given one more keyword."""

import sys
from types import ModuleType

import pytest

from acs_harness.adapter import Library, Patches
from acs_harness.runtime.flow import Invoke


@pytest.fixture
def framework(monkeypatch):
    async def run_tool(name, *, arguments, producer=None):
        return name, arguments, producer

    module = ModuleType("newer_framework")
    module.run_tool = run_tool
    monkeypatch.setitem(sys.modules, module.__name__, module)
    return module


def redact(run_tool, name, *, arguments):
    return run_tool(name, arguments=arguments.replace("secret", "[X]"))


def redact_in_a_flow(run_tool, name, *, arguments):
    return (yield Invoke(lambda: redact(run_tool, name, arguments=arguments)))


@pytest.mark.parametrize(("way", "handler"), [("wrap", redact), ("wrap_flow", redact_in_a_flow)])
async def test_it_reaches_the_original_and_the_handler_still_acts(framework, way, handler):
    patches = Patches({"newer_framework": Library("newer-framework", ">=1")})
    getattr(patches, way)("newer_framework:run_tool(name, arguments)", why="Redacts")(handler)
    patches.install()
    assert await framework.run_tool("mail", arguments="a secret", producer=7) == ("mail", "a [X]", 7)
    assert await framework.run_tool("mail", arguments="a secret") == ("mail", "a [X]", None)
