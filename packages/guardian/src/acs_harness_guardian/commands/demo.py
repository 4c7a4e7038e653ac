"""`acs-harness demo`: runs LangChain agents against two local providers and shows each verdict."""

from __future__ import annotations

import argparse
import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from acs_harness import ConfigError, Guard, ModelRoute
from acs_harness_guardian.demo.servers import ModelServer
from acs_harness_guardian.demo.show import Show
from acs_harness_guardian.display import plain_console
from acs_harness_guardian.logs.lines import Reader
from acs_harness_guardian.report.calls import Call, CallJoiner, is_call_line

_NEEDED = {
    "acs_harness_langchain": "the LangChain adapter",
    "langchain_anthropic": "langchain-anthropic",
    "langchain_openai": "langchain-openai",
}
_USERS_SETTINGS = (
    "ACS_",
    "ANTHROPIC_",
    "OPENAI_",
    "LANGCHAIN_",
    "LANGSMITH_",
    "LANGGRAPH_",
    "OTEL_",
    "SSL_CERT_",
)
_POLICY, _AUDIT = "policy.yaml", "audit.jsonl"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--keep", metavar="FOLDER", help="save the policy and the audit file in a new folder")


def main(args: argparse.Namespace) -> int:
    if missing := [name for module, name in _NEEDED.items() if find_spec(module) is None]:
        raise ConfigError(
            f"The demo needs {' and '.join(missing)}. In a checkout of acs-harness, run:\n"
            "  pip install ./packages/core ./packages/guardian ./packages/langchain "
            "langchain-anthropic langchain-openai"
        )
    with _own_environment(), _folder(args.keep) as folder:
        _run(folder, _next_step(args.keep))
    return 0


def _run(folder: Path, next_step: str) -> None:
    console = plain_console()
    with plain_console(stderr=True).status("Loading LangChain"):
        # Only now: LangChain reads its tracing settings as it loads.
        from acs_harness_guardian.demo.scenes import SUBSTITUTES, make_scenes

    policy = files("acs_harness_guardian.demo").joinpath(_POLICY).read_text("utf-8")
    (folder / _POLICY).write_text(policy, "utf-8")
    with ModelServer("outside", SUBSTITUTES, hosts_claude=True) as outside, ModelServer("inhouse") as inhouse:
        routes = {inhouse.name: ModelRoute(inhouse.base_url, api="openai-chat")}
        show = Show(console, [outside, inhouse], policy)
        show.opening()
        with closing(Guard(policy_file=folder / _POLICY, routes=routes, audit_file=folder / _AUDIT)) as guard:
            for number, scene in enumerate(make_scenes(outside.base_url), 1):
                outcome = scene.play(guard, outside.base_url)
                calls = [call for call in _calls(folder / _AUDIT) if call.caller == scene.user]
                show.scene(number, scene, calls, outcome)
        show.closing(_calls(folder / _AUDIT), next_step)


def _calls(audit_file: Path) -> list[Call]:
    calls: list[Call] = []
    joiner = CallJoiner(calls.append)
    with audit_file.open("rb") as file:
        for line in filter(is_call_line, Reader().read(file, audit_file.name)):
            joiner.add(line)
    joiner.finish()
    return sorted(calls, key=lambda call: call.order)


def _next_step(kept: str | None) -> str:
    if kept is None:
        return "Next: `acs-harness demo --keep demo` saves the policy and the audit file."
    audit, policy = (shlex.quote(os.path.join(kept, name)) for name in (_AUDIT, _POLICY))
    return f"Next: acs-harness report {audit} --policy {policy}"


@contextmanager
def _folder(kept: str | None) -> Iterator[Path]:
    if kept is None:
        with tempfile.TemporaryDirectory(prefix="acs-harness-demo-") as name:
            yield Path(name)
        return
    try:
        os.makedirs(kept, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"{kept} cannot be created: {error.strerror}. Name a new folder.") from None
    if any(Path(kept, name).exists() for name in (_POLICY, _AUDIT)):
        raise ConfigError(f"{kept} already holds a {_POLICY} or an {_AUDIT}. Name a new folder.")
    if not os.access(kept, os.W_OK):
        raise ConfigError(f"{kept} cannot be written to. Name a new folder.")
    yield Path(kept)


@contextmanager
def _own_environment() -> Iterator[None]:
    """Nothing of the demo may reach the user's Guardian, provider, proxy, tracer or audit file."""
    saved = dict(os.environ)
    for name in saved:
        if name.upper().startswith(_USERS_SETTINGS) or name.upper().endswith("_PROXY"):
            del os.environ[name]
    # With no proxy variable at all, macOS and Windows fall back to the system's proxy.
    os.environ["NO_PROXY"] = "*"
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(saved)
