"""Prints each scene from the audit file's lines."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from acs_harness import Denied
from acs_harness_guardian.demo.servers import ModelServer
from acs_harness_guardian.display import counted, print_beside
from acs_harness_guardian.logs.lines import Destination
from acs_harness_guardian.report.calls import BLOCKED, Call

if TYPE_CHECKING:
    from acs_harness_guardian.demo.scenes import Scene

WIDTH = 80
_INDENT = "   "
_COLUMNS = {"Purpose": 11, "Going to": 22, "Verdict": 12, "Went to": 22}
_CHANGES = {"server": "reroute", "max_tokens": "cap", "content": "mask"}


class Show:
    def __init__(self, console: Console, servers: Sequence[ModelServer], policy: str) -> None:
        self._console = console
        self._servers = servers
        self._policy = policy

    def opening(self) -> None:
        names = " and ".join(f'"{server.name}"' for server in self._servers)
        self._say(Text("acs-harness: every model call goes before a Guardian", "bold"))
        self._say(
            Text(
                "Real LangChain agents, each with middleware=[ACSMiddleware()], run under one policy. "
                f"Their models are two stand-in servers on this machine, {names}."
            )
        )

    def scene(self, number: int, scene: Scene, calls: Sequence[Call], outcome: str | Denied) -> None:
        self._console.print()
        self._say(Text(f"{number}. {scene.title}", "bold"))
        self._say(Text(scene.story), Text(_INDENT))
        self._say(Text(self._rule(scene.rule_id), "cyan"), Text(f"{_INDENT}Rule:   "))
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0, header_style="")
        for title, width in _COLUMNS.items():
            table.add_column(title, width=width, overflow="fold")
        table.add_column("Tokens", justify="right", width=6)
        for call in calls:
            table.add_row(*self._row(call))
        self._console.print()
        self._console.print(Padding(table, (0, 0, 0, len(_INDENT)), expand=False), width=WIDTH)
        if scene.shows_prompt:
            self._say(Text(scene.messages[0]), Text(f"{_INDENT}Typed:  "))
            self._say(
                Text(self._servers[0].requests[-1]["messages"][0]["content"]), Text(f"{_INDENT}Sent:   ")
            )
        if isinstance(outcome, Denied):
            self._say(Text(outcome.reasoning), Text(f"{_INDENT}Denied: ", "red"))
        else:
            self._say(Text(outcome), Text(f"{_INDENT}Answer: ", "green"))

    def closing(self, calls: Sequence[Call], next_step: str) -> None:
        left = sum(call.sent is not None for call in calls)
        received = ", ".join(f"{server.name} {len(server.requests)}" for server in self._servers)
        self._console.print()
        self._say(
            Text(
                f"{counted(len(calls), 'call')} judged, {left} let go. The servers received: {received}.",
                "bold",
            )
        )
        self._console.print(next_step, soft_wrap=True)

    def _say(self, text: Text, margin: Text | None = None) -> None:
        print_beside(self._console, margin or Text(), text, min(WIDTH, self._console.width))

    def _rule(self, rule_id: str) -> str:
        """As the policy file has it, less the id."""
        return textwrap.dedent(self._policy.partition(f"- id: {rule_id}\n")[2].partition("\n\n")[0])

    def _row(self, call: Call) -> list[Text]:
        if BLOCKED in call.effects:
            verdict = Text("deny answer" if call.sent else "deny", "bold red")
        elif call.changes:
            words = [_CHANGES[change] for change in call.changes if change in _CHANGES]
            verdict = Text(", ".join(words) or "modify", "bold yellow")
        else:
            verdict = Text("allow", "green")
        went = self._where(call.sent, call.answering_model) if call.sent else "nowhere"
        usage = call.usage or {}
        tokens = usage.get("input_tokens", 0) + usage.get("output_tokens", 0)
        going = self._where(call.asked, "")
        return [
            Text(call.purpose),
            Text(going),
            verdict,
            Text(went, "" if went == going else "bold"),
            Text(f"{tokens:,}" if usage else "-"),
        ]

    def _where(self, destination: Destination, answering_model: str) -> str:
        names = {server.port: server.name for server in self._servers}
        return f"{names.get(destination.port or 0, destination.place)} {answering_model or destination.model}"
