"""Turns a policy file into a `Policy`, or reports every mistake in it."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection
from functools import partial
from typing import Any

from yaml import MappingNode, Node, SequenceNode

from acs_harness.protocol import methods
from acs_harness.text.matchers import Matcher
from acs_harness_guardian.conditions.expressions import Condition
from acs_harness_guardian.conditions.variables import DESTINATION, VARIABLES
from acs_harness_guardian.policy.model import Policy
from acs_harness_guardian.policy.providers import near_misses
from acs_harness_guardian.prices.pricing import PriceList, Rates
from acs_harness_guardian.rules.action import Action, Reading
from acs_harness_guardian.rules.deny import DENY
from acs_harness_guardian.rules.hooks import STEP_METHODS, hook_name
from acs_harness_guardian.rules.kinds import matchers_of, read_detectors, report_doubts
from acs_harness_guardian.rules.notice import NOTICE
from acs_harness_guardian.rules.registry import ACTIONS, make_rule
from acs_harness_guardian.rules.reroute import REROUTE
from acs_harness_guardian.rules.rule import Rule, Stage
from acs_harness_guardian.syntax import document, values
from acs_harness_guardian.syntax.document import Mistake, Mistakes, suggest
from acs_harness_guardian.syntax.values import Fields, Reader
from acs_harness_guardian.text.doubts import doubts_about_condition

_HOOKS = {hook_name(method): method for method in STEP_METHODS}


def load_policy(file: str | os.PathLike[str], *, routes: Collection[str] | None = None) -> Policy:
    """Raises `PolicyError`. With `routes`, a reroute to any other name is a mistake."""
    path = os.fspath(file)
    mistakes = Mistakes(path)
    policy = None
    with mistakes.at(None):
        policy = _PolicyReader(Reading(mistakes, Mistakes(path), Mistakes(path), routes)).policy(
            path, document.decode(document.read_bytes(path))
        )
    mistakes.raise_any()
    assert policy is not None
    return policy


class _PolicyReader:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._mistakes = reading.mistakes
        self._lines_of_ids: dict[str, int] = {}

    def policy(self, path: str, text: str) -> Policy:
        root = document.parse(text, self._mistakes)
        if not isinstance(root, MappingNode):
            raise Mistake("The file is not a policy.", "Start it with `version: 2` and `rules:`.", 1)
        readers: dict[str, Reader] = {
            "version": _version,
            "watch": values.flag,
            "models": self._models,
            "detectors": partial(read_detectors, self._reading),
            "rules": _rule_nodes,
        }
        top = Fields(root, "A policy", readers, self._mistakes)
        for name, example in (("version", "version: 2"), ("rules", "rules: []")):
            if top.lacks(name):
                self._mistakes.add(root, Mistake(f"`{name}` is missing.", f"Add `{example}`."))
        reading = self._reading
        reading.top.update(top.values)
        rules: dict[Rule, Node] = {}
        for node in top.values.get("rules", ()):
            with self._mistakes.at(node):
                rules[self._rule(node, watch_all=top.values.get("watch", False))] = node
        version = top.values.get("version", 1)
        if version == 1:
            self._warn_of_passed_rules(rules)
        for rule, name, meant in near_misses(rules, reading.routes or ()):
            what = f"Rule `{rule.id}` names the provider `{name}`, which only a route of that name can match."
            reading.warnings.add(rules[rule], Mistake(what, f"Did you mean `{meant}`?"))
        (reading.warnings if version == 1 else reading.mistakes).take(reading.doubts)
        name = os.fsencode(os.path.basename(path)).decode(errors="replace")
        digest = hashlib.sha256(text.encode()).hexdigest()[:12]
        prices = top.values.get("models") or PriceList()
        return Policy(
            name,
            digest,
            rules,
            prices,
            version=version,
            warnings=reading.warnings.lines("warning: "),
            services=top.values.get("detectors"),
        )

    def _rule(self, node: Node, watch_all: bool) -> Rule:
        readers: dict[str, Reader] = {"id": self._id, "hook": self._hooks, "when": self._condition}
        readers |= {key: partial(self._action, action) for key, action in ACTIONS.items()}
        fields = Fields(node, "A rule", readers | {"watch": values.flag}, self._mistakes)
        if fields.lacks("id"):
            self._mistakes.add(node, Mistake("A rule has no `id`.", "Add one, such as `id: short-helpers`."))
        if fields.lacks(*ACTIONS):
            self._mistakes.add(node, Mistake("A rule does nothing.", f"Add one of: {', '.join(ACTIONS)}."))
        if DENY.key in fields.nodes:
            for key in sorted(fields.nodes.keys() & ACTIONS.keys() - {DENY.key, NOTICE.key}):
                mistake = Mistake(f"`{key}` has no effect beside `deny`.", "Give it a rule of its own.")
                self._mistakes.add(fields.nodes[key], mistake)
        read = fields.values
        rule = make_rule(
            read.get("id", ""),
            read.get("hook", (methods.MODEL_CALL_REQUEST,)),
            read.get("when"),
            {key: read[key] for key in ACTIONS if key in read},
            watch=watch_all or read.get("watch", False),
            detects=self._detects(read.get("when")),
        )
        if "hook" in read or fields.lacks("hook"):
            self._check_hooks(rule, fields)
        return rule

    def _condition(self, node: Node, name: str) -> Condition | None:
        # What is left of an unquoted `!x` would only repeat the mistake about the tag.
        if node.tag.startswith("!"):
            return None
        condition = Condition(source := values.text(node, name))
        report_doubts(self._reading, node, doubts_about_condition(source))
        matchers_of(self._reading, condition.kinds)
        return condition

    def _detects(self, when: Condition | None) -> tuple[Matcher, ...]:
        if when is None:
            return ()
        return matchers_of(self._reading, self._reading.kinds if when.reads_all_kinds else when.kinds)

    def _action(self, action: Action[Any], node: Node, name: str) -> Any:
        return action.read(node, self._reading)

    def _check_hooks(self, rule: Rule, fields: Fields) -> None:
        uses = [
            (key, key, action.hooks_for(rule.actions[key]) if key in rule.actions else action.hooks)
            for key, action in ACTIONS.items()
            if key in fields.nodes
        ]
        if rule.when:
            uses += [("when", name, VARIABLES[name].hooks) for name in rule.when.reads]
        for key, name, hooks in uses:
            if wrong := [hook_name(hook) for hook in rule.hooks if hook not in hooks]:
                fix = f"Set `hook` to {' or '.join(map(hook_name, hooks))}."
                mistake = Mistake(f"`{name}` is not available at {', '.join(wrong)}.", fix)
                self._mistakes.add(fields.nodes[key], mistake)

    def _warn_of_passed_rules(self, rules: dict[Rule, Node]) -> None:
        """In version 1, a reroute can take a call to a place that another rule forbids."""
        if not (moves := REROUTE.among(rules)):
            return
        for rule, node in rules.items():
            on_requests = rule.stage is Stage.OTHERS and methods.MODEL_CALL_REQUEST in rule.hooks
            if on_requests and any(map(rule.reads, DESTINATION)):
                what = f"Rule `{rule.id}` sees a call as it was asked, not where `{moves[0][0].id}` sends it."
                fix = "Write `version: 2`, in which it sees where the call will really go."
                self._reading.warnings.add(node, Mistake(what, fix))

    def _id(self, node: Node, name: str) -> str:
        rule_id = values.text(node, name)
        if first := self._lines_of_ids.get(rule_id):
            raise Mistake(f"The id `{rule_id}` is already used on line {first}.", "Rename one of the rules.")
        self._lines_of_ids[rule_id] = node.start_mark.line + 1
        return rule_id

    def _hooks(self, node: Node, name: str) -> tuple[str, ...]:
        items = node.value if isinstance(node, SequenceNode) else [node]
        if not items:
            raise Mistake("`hook` is an empty list.", "Name a hook, or leave the key out.")
        hooks = []
        for item in items:
            with self._mistakes.at(item):
                hook = hook_name(values.text(item, name))
                if hook not in _HOOKS:
                    fix = "Put a list in [brackets]." if "," in hook else suggest(hook, _HOOKS)
                    raise Mistake(f"There is no hook `{hook}`.", fix)
                hooks.append(_HOOKS[hook])
        return tuple(dict.fromkeys(hooks))

    def _models(self, node: Node, name: str) -> PriceList:
        if values.is_null(node):
            return PriceList()
        readers: dict[str, Reader] = {"is": values.text}
        readers |= dict.fromkeys(("input", "output", "cache_read", "cache_write"), values.amount)
        rates: dict[str, Rates] = {}
        aliases: dict[str, str] = {}
        entries = document.members(node, "`models`", self._mistakes)
        for model, (key, entry) in entries.items():
            with self._mistakes.at(key):
                fields = Fields(entry, f"The model `{model}`", readers, self._mistakes)
                if fields.has_unknown_key or fields.values.keys() != fields.nodes.keys():
                    continue
                if fields.values.keys() == {"is"}:
                    aliases[model] = fields.values["is"]
                elif fields.values.keys() >= {"input", "output"} and "is" not in fields.values:
                    rates[model] = Rates.per_million(**fields.values)
                else:
                    fix = "Give either `is`, or both `input` and `output` in USD per million tokens."
                    raise Mistake(f"The model `{model}` has no clear price.", fix)
        for alias, target in aliases.items():
            if target in aliases:
                mistake = Mistake(f"`{alias}` points at the alias `{target}`.", "Name the model itself.")
                self._mistakes.add(entries[alias][0], mistake)
        return PriceList(rates, aliases)


def _version(node: Node, name: str) -> int:
    version = values.text(node, name).removesuffix(".0")
    if version not in ("1", "2"):
        fix = "Write `version: 2`, or upgrade."
        raise Mistake("This release reads only policies of versions 1 and 2.", fix)
    return int(version)


def _rule_nodes(node: Node, name: str) -> list[Node]:
    if not isinstance(node, SequenceNode):
        raise Mistake("`rules` must be a list.", "Start each rule with `- id:`, or write `rules: []`.")
    return list(node.value)
