"""Prints the conformance matrix from the results of a run, and keeps MAPPING.md's copy current."""

import argparse
import difflib
import re
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from conformance import results
from conformance.results import FAIL, MISSING, NOT_APPLICABLE, NOT_COVERED, PASS

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Block:
    marker: str
    columns: dict[str, str]  # the name of each results file, and its heading


ADAPTERS = Block(
    "matrix",
    {
        "agent-framework": "Agent Framework",
        "langchain": "LangChain",
        "google-adk": "Google ADK",
        "openai-agents": "OpenAI Agents",
        "pydantic-ai": "Pydantic AI",
        "litellm": "LiteLLM",
    },
)
UNADAPTED = Block(
    "unadapted", {"smolagents": "smolagents", "llama-index": "LlamaIndex", "haystack": "Haystack"}
)

_WORST_FIRST = (FAIL, MISSING, NOT_COVERED, PASS, NOT_APPLICABLE)
_WORDS = {FAIL: "**FAIL**", MISSING: "**MISSING**", NOT_APPLICABLE: "n/a"}


class Matrix:
    def __init__(self, block, directory, frameworks=()):
        self._columns = {
            name: title for name, title in block.columns.items() if name in (frameworks or block.columns)
        }
        self._rows = defaultdict(
            lambda: defaultdict(dict)
        )  # wire -> section -> rows, in the order of the run
        self._cases = defaultdict(list)
        for name in self._columns:
            path = directory / f"{name}.json"
            for case in results.load(path) if path.exists() else ():
                self._rows[case.wire][case.section][case.row] = None
                self._cases[case.wire, case.row, name].append(case)
        self._wires = [wire for wire in ("on", "off") if wire in self._rows]

    def status(self, wire, row, framework):
        """A cell is as good as its worst case. One with no case at all is missing."""
        found = {case.status for case in self._cases.get((wire, row, framework), ())}
        return next((status for status in _WORST_FIRST if status in found), MISSING)

    def tally(self):
        rows = [
            (wire, row) for wire in self._wires for section in self._rows[wire].values() for row in section
        ]
        cells = ((*row, name) for row in rows for name in self._columns)
        return Counter(self.status(*cell) for cell in cells)

    def holds(self):
        tally = self.tally()
        return bool(tally) and not tally[FAIL] and not tally[MISSING]

    def markdown(self):
        reasons = {}
        lines = []
        for wire in self._wires:
            if len(self._wires) > 1:
                lines += [f"**Wire gate {wire}**", ""]
            lines += [_line("Scenario", *self._columns.values()), _line(*["---"] * (len(self._columns) + 1))]
            for section, rows in self._rows[wire].items():
                lines.append(_line(f"*{section}*", *[""] * len(self._columns)))
                lines += [
                    _line(row, *(self._cell(wire, row, name, reasons) for name in self._columns))
                    for row in rows
                ]
            lines.append("")
        if reasons:
            lines += ["**Not applicable (n/a)**", ""]
            lines += [
                f"{number}. {self._columns[name]}: {reason}" for (name, reason), number in reasons.items()
            ]
            lines.append("")
        return "\n".join(lines + self._modes_left_out(reasons))

    def _cell(self, wire, row, framework, reasons):
        status = self.status(wire, row, framework)
        word = _WORDS.get(status, status)
        if status != NOT_APPLICABLE:
            return word
        reason = self._cases[wire, row, framework][0].reason
        return f"{word} ({reasons.setdefault((framework, reason), len(reasons) + 1)})"

    def _modes_left_out(self, numbered):
        """The reasons that take only some cases out of a cell, such as a missing sync API."""
        partial = {
            (name, case.reason): None
            for (_, _, name), cases in self._cases.items()
            for case in cases
            if case.reason and (name, case.reason) not in numbered
        }
        lines = [f"- {self._columns[name]}: {reason}" for name, reason in partial]
        return ["**Left out of cells that otherwise apply**", "", *lines, ""] if lines else []


def _line(*cells):
    return "| " + " | ".join(cells) + " |"


def with_block(document, block, markdown):
    start, end = f"<!-- {block.marker}:start -->", f"<!-- {block.marker}:end -->"
    pattern = re.compile(f"{re.escape(start)}.*?{re.escape(end)}", re.DOTALL)
    updated, found = pattern.subn(lambda _: f"{start}\n{markdown}{end}", document)
    if found != 1:
        raise SystemExit(f"The mapping file needs exactly one {start}, followed by {end}")
    return updated


def update(path, block, markdown, *, write):
    """Whether the file's block is current, as it always is after a write. If not, prints the difference."""
    document = path.read_text(encoding="utf-8")
    updated = with_block(document, block, markdown)
    if write:
        path.write_text(updated, encoding="utf-8")
    elif updated != document:
        sys.stderr.writelines(difflib.unified_diff(document.splitlines(True), updated.splitlines(True), n=0))
        print(f"{path.name} is stale. Run this again with --write.", file=sys.stderr)
    return write or updated == document


def _arguments(argv):
    parser = argparse.ArgumentParser(prog="python -m conformance.matrix", description=__doc__)
    parser.add_argument(
        "--results", type=Path, default=ROOT / "build" / "conformance", help="of pytest's runs"
    )
    parser.add_argument("--mapping", type=Path, default=ROOT / "MAPPING.md")
    parser.add_argument("--unadapted", action="store_true", help="the frameworks that have no adapter")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--write", action="store_true", help="update the mapping file")
    action.add_argument("--check", action="store_true", help="fail if the mapping file is stale")
    action.add_argument("--framework", action="append", default=[], help="print this column only; repeatable")
    args = parser.parse_args(argv)
    args.block = UNADAPTED if args.unadapted else ADAPTERS
    args.framework = [name.replace("_", "-") for name in args.framework]
    if not set(args.framework) <= set(args.block.columns):
        parser.error(f"--framework takes one of: {', '.join(args.block.columns)}")
    return args


def main(argv=None):
    args = _arguments(argv)
    matrix = Matrix(args.block, args.results, args.framework)
    if not (tally := matrix.tally()):
        raise SystemExit(f"No results in {args.results}. Run pytest with --results first.")
    print(matrix.markdown())
    print("Cells:", ", ".join(f"{tally[status]} {status}" for status in _WORST_FIRST if tally[status]))

    compares = args.write or args.check
    is_current = not compares or update(args.mapping, args.block, matrix.markdown(), write=args.write)
    return 0 if matrix.holds() and is_current else 1


if __name__ == "__main__":
    sys.exit(main())
