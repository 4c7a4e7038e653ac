"""Lists the public surface, one promise to a line. Run it to add new lines to public.txt."""

import argparse
import dataclasses
import inspect
from importlib import import_module
from pathlib import Path

from acs_harness.cli import COMMANDS
from tests.support.offline import go_offline

RECORD = Path(__file__).with_name("public.txt")
MODULES = [
    *(f"acs_harness{name}" for name in ("", ".ag_ui", ".asgi", ".terminal", ".testing")),
    *(
        f"acs_harness_{name}"
        for name in ("agent_framework", "google_adk", "langchain", "litellm", "openai_agents", "pydantic_ai")
    ),
]


def promises():
    for name in MODULES:
        module = import_module(name)
        for member in module.__all__:
            yield from _of_object(f"{name}.{member}", getattr(module, member))
    yield from _of_object(
        "acs_harness_litellm.proxy.ACSCallback", import_module("acs_harness_litellm.proxy").ACSCallback
    )
    for command in COMMANDS:
        parser = argparse.ArgumentParser(add_help=False)
        module = (
            "acs_harness.launcher.command" if command == "run" else f"acs_harness_guardian.commands.{command}"
        )
        import_module(module).add_arguments(parser)
        yield f"acs-harness {command}"
        yield from (
            f"acs-harness {command} {flag}" for action in parser._actions for flag in action.option_strings
        )


def _of_object(name, value):
    yield f"{name} = {value!r}" if isinstance(value, str) else name
    if inspect.isclass(value):
        if dataclasses.is_dataclass(value) and name.startswith("acs_harness."):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(value))
        if "__init__" in vars(value) and not name.endswith("LiteLLMDenied"):
            yield from _of_function(name, value.__init__)
        # An adapter's methods are its framework's interface, and change with it.
        if name.startswith(("acs_harness.", "acs_harness_openai_agents.ACSRunner")):
            for member, method in vars(value).items():
                if not member.startswith("_") and (callable(method) or isinstance(method, property)):
                    yield from _of_object(f"{name}.{member}", method)
    elif inspect.isfunction(value):
        yield from _of_function(name, value)


def _of_function(name, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    kind = "async " if inspect.iscoroutinefunction(function) else ""
    yield f"{name}: {kind}requires ({', '.join(each.name for each in named if each.default is each.empty)})"
    for position, each in enumerate(named):
        place = "by keyword" if each.kind is each.KEYWORD_ONLY else f"at {position}"
        default = "" if each.default is each.empty else f"={each.default!r}"
        yield f"{name}: takes {each.name}{default} {place}"


if __name__ == "__main__":
    go_offline()
    recorded = RECORD.read_text().splitlines() if RECORD.exists() else []
    RECORD.write_text("".join(f"{line}\n" for line in dict.fromkeys([*recorded, *promises()])))
