"""Reads the cases file, or reports every mistake in it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from acs_harness.protocol import methods
from acs_harness_guardian.conditions.variables import VARIABLES
from acs_harness_guardian.rules.hooks import STEP_METHODS, hook_name
from acs_harness_guardian.syntax import document, values
from acs_harness_guardian.syntax.document import Mistake, Mistakes, suggest
from acs_harness_guardian.syntax.listing import names, read_listing
from acs_harness_guardian.syntax.values import Fields, Reader

_HOOKS = {hook_name(method): method for method in STEP_METHODS}
_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d{1,2})?")


@dataclass(frozen=True)
class Case:
    name: str
    line: int
    method: str
    given: dict[str, Any]
    expect: dict[str, Any]


def load_cases(path: str) -> list[Case]:
    """Raises `FileError`."""
    return read_listing(path, "cases", _cases)


def _cases(listed: Node, mistakes: Mistakes) -> list[Case]:
    if not isinstance(listed, SequenceNode) or not listed.value:
        raise Mistake("`cases` must be a list of one case or more.", "Start each case with `- name:`.")
    cases = []
    for node in listed.value:
        with mistakes.at(node):
            cases.append(_case(node, mistakes))
    return cases


def _case(node: Node, mistakes: Mistakes) -> Case:
    readers: dict[str, Reader] = {
        "name": values.text,
        "hook": values.one_of(_HOOKS),
        # The hook must be known first.
        "given": lambda node, _: node,
        "expect": partial(_expect, mistakes),
    }
    fields = Fields(node, "A case", readers, mistakes)
    for name, example in (("name", "name: keys never leave"), ("expect", "expect: {decision: deny}")):
        if fields.lacks(name):
            mistakes.add(node, Mistake(f"A case has no `{name}`.", f"Add one, such as `{example}`."))
    read = fields.values
    method, given = _HOOKS.get(read.get("hook", ""), methods.MODEL_CALL_REQUEST), {}
    if (
        "given" in read
        and not values.is_null(read["given"])
        and ("hook" in read or "hook" not in fields.nodes)
    ):
        given = _given(read["given"], method, mistakes)
        # A case that looks for what was never there would pass under any policy.
        said = given.get("text", "") + json.dumps(given.get("tool.args", {}), ensure_ascii=False)
        for text in read.get("expect", {}).get("text_lacks", ()):
            if text not in said and json.dumps(text, ensure_ascii=False)[1:-1] not in said:
                mistake = Mistake(
                    f"`{text}` is not in the given text.", "Name a part that must be taken out."
                )
                mistakes.add(fields.nodes["expect"], mistake)
    return Case(read.get("name", ""), node.start_mark.line + 1, method, given, read.get("expect", {}))


def _expect(mistakes: Mistakes, node: Node, name: str) -> dict[str, Any]:
    readers: dict[str, Reader] = {
        "decision": values.one_of(("allow", "deny", "modify", "ask")),
        "rules": names,
        "route": lambda node, name: None if values.is_null(node) else values.text(node, name),
        "labels": names,
        "text_lacks": _texts,
    }
    fields = Fields(node, "`expect`", readers, mistakes)
    if fields.lacks(*readers):
        raise Mistake("`expect` is empty, so the case cannot fail.", f"Add one of: {', '.join(readers)}.")
    return fields.values


def _texts(node: Node, name: str) -> list[str]:
    return [values.text(item, name) for item in (node.value if isinstance(node, SequenceNode) else [node])]


def _given(node: Node, method: str, mistakes: Mistakes) -> dict[str, Any]:
    by_type: dict[type, Reader] = {
        str: values.any_text,
        int: values.whole,
        bool: values.flag,
        list: names,
        dict: partial(_object, mistakes),
    }
    readers = {name: by_type[type(each.empty)] for name, each in VARIABLES.items() if method in each.hooks}
    readers["spent"] = partial(_spent, mistakes)
    if method == methods.MODEL_CALL_REQUEST:
        readers["max_tokens"] = partial(values.whole, least=1)
        readers["temperature"] = lambda node, name: float(values.amount(node, name))
        readers["tools_in_history"] = names
    given = {}
    for name, label, value in _dotted(node, "", mistakes):
        with mistakes.at(label):
            if name in given:
                raise Mistake(f"`{name}` is given twice.", "Keep one.")
            if name in readers:
                given[name] = readers[name](value, name)
            elif name in VARIABLES:
                fix = f"Add `hook: {hook_name(VARIABLES[name].hooks[0])}`, or another that has it."
                raise Mistake(f"{hook_name(method)} has no `{name}`.", fix)
            else:
                members = " or ".join(known for known in readers if known.startswith(f"{name}."))
                fix = f"Use {members}." if members else suggest(name, readers)
                raise Mistake(f"`{name}` is not a variable.", fix)
    return given


def _dotted(node: Node, prefix: str, mistakes: Mistakes) -> Iterator[tuple[str, Node, Node]]:
    """`model: {name: x}` means what `model.name: x` does."""
    for member, (label, value) in document.members(node, "`given`", mistakes).items():
        name = prefix + member
        if isinstance(value, MappingNode) and any(known.startswith(f"{name}.") for known in VARIABLES):
            yield from _dotted(value, f"{name}.", mistakes)
        else:
            yield name, label, value


def _spent(mistakes: Mistakes, node: Node, name: str) -> dict[str, Any]:
    members = document.members(node, f"`{name}`", mistakes).items()
    return {rule_id: values.amount(value, rule_id, most=10**15) for rule_id, (_, value) in members}


def _object(mistakes: Mistakes, node: Node, name: str) -> dict[str, Any]:
    members = document.members(node, f"`{name}`", mistakes).values()
    return {values.any_text(label, name): _json(mistakes, value, name) for label, value in members}


def _json(mistakes: Mistakes, node: Node, name: str) -> Any:
    """Only what JSON writes as a number or a flag is one, so `NO`, `010` and a date stay text."""
    if isinstance(node, SequenceNode):
        return [_json(mistakes, item, name) for item in node.value]
    if not isinstance(node, ScalarNode):
        return _object(mistakes, node, name)
    if values.is_null(node):
        return None
    text = values.any_text(node, name)
    if node.style is None and (number := _JSON_NUMBER.fullmatch(text)):
        return float(text) if number[2] or number[3] else int(text)
    return text.lower() == "true" if node.style is None and text.lower() in ("true", "false") else text
