"""A policy file as YAML nodes, which know their lines, and the mistakes found in them."""

from __future__ import annotations

import difflib
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from acs_harness.errors import ConfigError
from acs_harness.limits import MIB

MAX_POLICY_BYTES = MIB
MAX_POLICY_DEPTH = 16
# Counted with every alias written out.
MAX_POLICY_VALUES = 100_000

_MERGE_TAG = "tag:yaml.org,2002:merge"
_QUOTE_IT = "Put the whole value in single quotes."


class Mistake(Exception):
    def __init__(self, what: str, fix: str, line: int | None = None) -> None:
        super().__init__(f"{what} {fix}")
        self.line = line


class PolicyError(ConfigError):
    """`problems` has one `file:line: what is wrong, and the fix` for each mistake."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "The policy file (policy_file, ACS_HARNESS_POLICY, --policy) cannot be used.\n" + "\n".join(
            self.problems
        )


class Mistakes:
    """Collects mistakes, so that one reading reports them all."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._found: dict[tuple[int, str], None] = {}

    def add(self, node: Node | None, mistake: Mistake) -> None:
        line = mistake.line or (node.start_mark.line + 1 if node else 0)
        self._found[line, str(mistake)] = None

    @contextmanager
    def at(self, node: Node | None) -> Iterator[None]:
        try:
            yield
        except Mistake as mistake:
            self.add(node, mistake)

    def take(self, others: Mistakes) -> None:
        self._found |= others._found

    def lines(self, lead: str = "") -> list[str]:
        found = sorted(self._found, key=lambda entry: entry[0])
        return [f"{self._path}{f':{line}' if line else ''}: {lead}{_printable(text)}" for line, text in found]

    def raise_any(self) -> None:
        if self._found:
            raise PolicyError(*self.lines())


def suggest(word: str, choices: Iterable[str], otherwise: str | None = None) -> str:
    by_lower_case = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word.lower()[:100], by_lower_case, n=1, cutoff=0.7):
        return f"Did you mean `{by_lower_case[close[0]]}`?"
    return otherwise or f"Use one of: {', '.join(by_lower_case.values())}."


def read_bytes(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_POLICY_BYTES + 1)
    except OSError as error:
        raise Mistake(f"The file cannot be read: {error.strerror}.", "Check the path.") from None
    if len(data) > MAX_POLICY_BYTES:
        raise Mistake(f"The file is over {MAX_POLICY_BYTES:,} bytes.", "Shorten it.")
    return data


def decode(data: bytes) -> str:
    """The text with plain line ends, from UTF-8, UTF-16 or UTF-32 with or without a byte order mark."""
    encoding = "utf-8"
    for wide in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        first = data[: len(" ".encode(wide))].decode(wide, errors="replace")
        if first == "\ufeff" or (first.isascii() and first != "\0"):
            encoding = wide
            break
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise Mistake("The file is not Unicode text.", "Save it as UTF-8.", line) from None
    return io.StringIO(text.lstrip("\ufeff"), newline=None).read()


def parse(text: str, mistakes: Mistakes, start: str = "Start it with `version: 1` and `rules:`.") -> Node:
    try:
        composer = _Composer(text, mistakes)
        root = composer.get_single_node()
    except yaml.MarkedYAMLError as error:
        raise _syntax_mistake(text, error) from None
    except yaml.reader.ReaderError as error:
        line = text[: error.position].count("\n") + 1
        raise Mistake("The file holds a control character.", "Delete it.", line) from None
    except (ValueError, OverflowError):
        what = "This is not valid YAML: an escape or a directive has a number that is too large."
        raise Mistake(what, "Use single quotes around text with backslashes.", composer.line + 1) from None
    if root is None:
        raise Mistake("The file is empty.", start, 1)
    return root


def members(node: Node, what: str, mistakes: Mistakes) -> dict[str, tuple[Node, Node]]:
    """A mapping's key and value nodes by name, with `<<` merged in."""
    if not isinstance(node, MappingNode):
        raise Mistake(f"{what} must be a mapping.", "Write `key: value` pairs, with a space after the colon.")
    merged: dict[str, tuple[Node, Node]] = {}
    own: dict[str, tuple[Node, Node]] = {}
    for key, value in node.value:
        if not isinstance(key, ScalarNode):
            mistakes.add(key, Mistake("A key must be a plain word.", _QUOTE_IT))
        elif key.tag == _MERGE_TAG:
            for source in value.value if isinstance(value, SequenceNode) else [value]:
                merged = members(source, "What `<<` merges", mistakes) | merged
        elif key.value in own:
            first = own[key.value][0].start_mark.line + 1
            fix = "Keep one, or start a new entry of a list with `- `."
            mistakes.add(key, Mistake(f"`{key.value}` is repeated from line {first}.", fix))
        else:
            own[key.value] = key, value
    return merged | own


class _Composer(yaml.SafeLoader):
    def __init__(self, text: str, mistakes: Mistakes) -> None:
        super().__init__(text)
        self._mistakes = mistakes
        self._depth = 0
        self._values = 0
        self._extent: dict[int, tuple[int, int]] = {}

    def compose_node(self, parent: Node | None, index: Any) -> Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        line = event.start_mark.line + 1
        if tag := getattr(event, "tag", None):
            # Even a lone `!` is a tag, and dropping it would turn a condition round.
            mistake = Mistake(f"YAML reads `{tag}` as a tag, not as part of the value.", _QUOTE_IT, line)
            self._mistakes.add(None, mistake)
        before = self._values
        self._depth += 1
        self._check_limits(self._depth, line)
        node = super().compose_node(parent, index)
        if not isinstance(event, yaml.AliasEvent):
            self._values += 1
            self._extent[id(node)] = self._values - before, self._height(node)
        elif id(node) in self._extent:
            size, height = self._extent[id(node)]
            self._values += size
            self._check_limits(self._depth + height - 1, line)
        else:
            raise Mistake("An alias points at the value that holds it.", "Write the value out.", line)
        self._depth -= 1
        return node

    def _height(self, node: Node) -> int:
        if isinstance(node, ScalarNode):
            return 1
        children = [value for _, value in node.value] if isinstance(node, MappingNode) else node.value
        return 1 + max((self._extent[id(child)][1] for child in children), default=0)

    def _check_limits(self, depth: int, line: int) -> None:
        if depth > MAX_POLICY_DEPTH:
            raise Mistake(
                f"The file is nested more than {MAX_POLICY_DEPTH} levels deep.", "Flatten it.", line
            )
        if self._values > MAX_POLICY_VALUES:
            what = f"The file holds over {MAX_POLICY_VALUES:,} values with its aliases written out."
            raise Mistake(what, "Use fewer rules or aliases.", line)


def _syntax_mistake(text: str, error: yaml.MarkedYAMLError) -> Mistake:
    # An open quote is noticed far below the line that has it.
    unclosed = "quoted scalar" in (error.context or "") or "simple key" in (error.context or "")
    mark = (error.context_mark if unclosed else error.problem_mark) or error.context_mark
    line = mark.line + 1 if mark else 1
    source = "".join(text.split("\n")[line - 1 : line])
    hidden_space = re.search("(?m)^ *\u00a0|[:-]\u00a0", "\n".join(text.split("\n")[:line]))
    if "\t" in source:
        fix = "Use spaces, not tabs."
    elif source.startswith("```"):
        fix = "Remove the Markdown fence."
    elif hidden_space:
        line = text[: hidden_space.start()].count("\n") + 1
        fix = "Replace the no-break spaces with plain ones."
    elif "another document" in (error.problem or ""):
        fix = "Remove the `---`: a file holds one document."
    elif "escape" in (error.problem or ""):
        fix = "Use single quotes around text with backslashes."
    else:
        fix = f"Check the indentation. If a value has quotes, `: ` or a leading `!`: {_QUOTE_IT.lower()}"
    return Mistake(f"This is not valid YAML: {error.problem}.", fix, line)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
