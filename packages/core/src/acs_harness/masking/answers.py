"""Puts the real values back in a model's answer."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from urllib.parse import quote, unquote

from acs_harness.formats.content import Content, Part, editables_in, plain
from acs_harness.masking.memory import MaskMemory
from acs_harness.masking.rewriting import rewrite, text_of
from acs_harness.protocol.placeholders import LABEL, PLACEHOLDER, PLACEHOLDER_OR_BARE
from acs_harness.text.documents import holds_json
from acs_harness.text.locating import locate, plain_texts
from acs_harness.text.matchers import Matcher
from acs_harness.text.spans import Span, replace, resolve

_IN_TEXT = re.compile(PLACEHOLDER_OR_BARE, re.ASCII)
# For a tool, a model may also change the case, or put a placeholder in a URL.
_IN_ARGUMENTS = re.compile(rf"%3C{PLACEHOLDER[1:-1]}%3E|{PLACEHOLDER_OR_BARE}", re.ASCII | re.IGNORECASE)
# With no brackets, only a tail that mixes digits and letters is unlike a name in code.
_LOOKALIKE = re.compile(
    rf"<({LABEL})_([a-z0-9]{{1,16}})>|\b({LABEL})_(?=[a-z0-9]{{0,6}}\d[a-z])([a-z0-9]{{8}})\b"
)
# Every placeholder has this, however JSON escapes its brackets.
_TAIL = re.compile("_[A-Za-z0-9]{8}")
_FENCED = re.compile(r"(\s*```(?:json)?\n)(.*)(```\s*)", re.DOTALL)
_HOSTED_PARTS = ("server_tool_call", "server_tool_call_response")


class Restorer:
    """What one model call may put back. `memories` has one for each Guard that masks, in the order asked."""

    def __init__(self, memories: Sequence[MaskMemory]) -> None:
        self._memories = memories

    @property
    def has_values(self) -> bool:
        return any(memory.by_placeholder for memory in self._memories)

    def restore(self, text: str, tool: str | None = None) -> str:
        """`tool` is the one that will read the text. A placeholder that is unknown or not for it stays."""
        if not _TAIL.search(text):
            return text
        if (fenced := _FENCED.fullmatch(text)) and holds_json(fenced[2]):
            return fenced[1] + self.restore(fenced[2], tool) + fenced[3]
        # A later Guard may have masked a value that holds an earlier Guard's placeholder.
        for memory in reversed(self._memories):
            text = replace(text, resolve(locate(text, partial(_known_placeholders, memory, tool))))
        return text

    def restore_answer(self, content: Content, output_tools: frozenset[str]) -> bool:
        """True if it changed anything. A call of one of `output_tools` is the answer itself."""
        changed = False
        for message in content.tree.get("output_messages", ()):
            for part in message["parts"]:
                if type(part) is not dict or part["type"] in _HOSTED_PARTS:
                    continue
                for editable in editables_in(part):
                    if not (editable.hosted or editable.drops):
                        tool = _tool_of(part, output_tools, editable.tool)
                        changed |= rewrite(editable, partial(self.restore, tool=tool))
        return changed

    def has_made_up_argument(self, content: Content, output_tools: frozenset[str]) -> bool:
        """Whether the answer calls a tool that is to get real values with a placeholder for none."""
        rules = [rule for memory in self._memories for rule in list(memory.rules.values())]
        labels = {label for rule in rules for label in rule.labels}
        for part in content.parts("output_messages", "tool_call"):
            tool = _tool_of(part, output_tools)
            if tool is None or not any(rule.trusts(tool) for rule in rules):
                continue
            arguments = "\n".join(plain_texts(text_of(_arguments_of(part, content))))
            if any(self._is_made_up(match, labels) for match in _LOOKALIKE.finditer(arguments)):
                return True
        return False

    def _is_made_up(self, match: re.Match[str], labels: set[str]) -> bool:
        if any(_as_made(match[0]) in memory.by_placeholder for memory in self._memories):
            return False
        if match[3]:
            return match[3] in labels
        # Templates and code hold words such as <DB_hostname>, so two of three signs are needed.
        label, tail = match[1], match[2]
        return (label in labels) + (len(tail) == 8) + (not tail.isalpha()) >= 2


def _tool_of(part: Part, output_tools: frozenset[str], otherwise: str | None = None) -> str | None:
    name = part["name"] if part["type"] == "tool_call" else otherwise
    return None if name in output_tools else name


def _arguments_of(call: Part, content: Content) -> object:
    if call.get("arguments") is not None:
        return plain(call["arguments"])
    # A format with no codec shows a call's arguments as text.
    return [text.value for text in editables_in(content.tree) if text.tool == call["name"]]


def _known_placeholders(memory: MaskMemory, tool: str | None, text: str) -> Iterator[Span]:
    for match in (_IN_TEXT if tool is None else _IN_ARGUMENTS).finditer(text):
        masked = memory.by_placeholder.get(_as_made(match[0]))
        if masked is not None and (tool is None or memory.may_give(masked, tool)):
            value = quote(masked.value, safe="", errors="replace") if "%" in match[0] else masked.value
            yield Span(*match.span(), Matcher("", replacement=value))


def _as_made(written: str) -> str:
    label, _, tail = unquote(written).strip("<>").rpartition("_")
    return f"<{label.upper()}_{tail.lower()}>"
