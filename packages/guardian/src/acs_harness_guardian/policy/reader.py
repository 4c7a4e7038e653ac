"""Turns a policy file into a `Policy`, or reports every mistake in it."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection
from functools import partial

import re2
from yaml import MappingNode, Node, SequenceNode

from acs_harness.protocol import methods
from acs_harness_guardian.conditions.expressions import VARIABLES, Condition
from acs_harness_guardian.policy.model import (
    CLOSING_METHODS,
    STEP_METHODS,
    Budget,
    Policy,
    Redact,
    Reroute,
    Rule,
    hook_name,
)
from acs_harness_guardian.prices.pricing import NANO, PriceList, Rates
from acs_harness_guardian.syntax import document, values
from acs_harness_guardian.syntax.document import Mistake, Mistakes, suggest
from acs_harness_guardian.syntax.values import Fields, Reader

_HOOKS = {hook_name(method): method for method in STEP_METHODS}
_REQUEST = (methods.MODEL_CALL_REQUEST,)
# The hooks at which each action can take effect.
_ACTIONS = {
    "deny": tuple(method for method in STEP_METHODS if method not in CLOSING_METHODS),
    "ask": (methods.TOOL_CALL_REQUEST, methods.MODEL_CALL_REQUEST),
    "reroute": _REQUEST,
    "max_tokens": _REQUEST,
    "temperature": _REQUEST,
    "redact": methods.TEXT_HOOKS + methods.MODEL_HOOKS,
    "budget": _REQUEST,
    "notice": STEP_METHODS,
}


def load_policy(file: str | os.PathLike[str], *, routes: Collection[str] | None = None) -> Policy:
    """Raises `PolicyError`. With `routes`, a reroute to any other name is a mistake."""
    path = os.fspath(file)
    mistakes = Mistakes(path)
    policy = None
    with mistakes.at(None):
        policy = _PolicyReader(mistakes, routes).policy(path, document.decode(document.read_bytes(path)))
    mistakes.raise_any()
    assert policy is not None
    return policy


class _PolicyReader:
    def __init__(self, mistakes: Mistakes, routes: Collection[str] | None) -> None:
        self._mistakes = mistakes
        self._routes = routes
        self._lines_of_ids: dict[str, int] = {}

    def policy(self, path: str, text: str) -> Policy:
        root = document.parse(text, self._mistakes)
        if not isinstance(root, MappingNode):
            raise Mistake("The file is not a policy.", "Start it with `version: 1` and `rules:`.", 1)
        readers: dict[str, Reader] = {
            "version": _version,
            "watch": values.flag,
            "models": self._models,
            "rules": _rule_nodes,
        }
        top = Fields(root, "A policy", readers, self._mistakes)
        for name, example in (("version", "version: 1"), ("rules", "rules: []")):
            if top.lacks(name):
                self._mistakes.add(root, Mistake(f"`{name}` is missing.", f"Add `{example}`."))
        rules = []
        for node in top.values.get("rules", ()):
            with self._mistakes.at(node):
                rules.append(self._rule(node, watch_all=top.values.get("watch", False)))
        name = os.fsencode(os.path.basename(path)).decode(errors="replace")
        digest = hashlib.sha256(text.encode()).hexdigest()[:12]
        prices = top.values.get("models") or PriceList()
        return Policy(name, digest, rules, prices, version=top.values.get("version", 1))

    def _rule(self, node: Node, watch_all: bool) -> Rule:
        readers: dict[str, Reader] = {
            "id": self._id,
            "hook": self._hooks,
            "when": _condition,
            "deny": values.sentence,
            "ask": values.sentence,
            "reroute": self._reroute,
            "max_tokens": partial(values.whole, least=1),
            "temperature": lambda node, name: float(values.amount(node, name, most=2)),
            "redact": self._redact,
            "budget": self._budget,
            "notice": values.sentence,
            "watch": values.flag,
        }
        fields = Fields(node, "A rule", readers, self._mistakes)
        if fields.lacks("id"):
            self._mistakes.add(node, Mistake("A rule has no `id`.", "Add one, such as `id: short-helpers`."))
        if fields.lacks(*_ACTIONS):
            self._mistakes.add(node, Mistake("A rule does nothing.", f"Add one of: {', '.join(_ACTIONS)}."))
        if "deny" in fields.nodes:
            for action in sorted(fields.nodes.keys() & _ACTIONS.keys() - {"deny", "notice"}):
                mistake = Mistake(f"`{action}` has no effect beside `deny`.", "Give it a rule of its own.")
                self._mistakes.add(fields.nodes[action], mistake)
        settings = {"id": "", **fields.values, "watch": watch_all or fields.values.get("watch", False)}
        hook_is_known = "hook" in fields.values or fields.lacks("hook")
        rule = Rule(hooks=settings.pop("hook", _REQUEST), **settings)
        if hook_is_known:
            self._check_hooks(rule, fields)
        return rule

    def _check_hooks(self, rule: Rule, fields: Fields) -> None:
        uses = [(key, key, _ACTIONS[key]) for key in fields.nodes if key in _ACTIONS]
        if rule.when:
            uses += [("when", name, VARIABLES[name][1]) for name in rule.when.reads]
        for key, name, hooks in uses:
            if wrong := [hook_name(hook) for hook in rule.hooks if hook not in hooks]:
                fix = f"Set `hook` to {' or '.join(map(hook_name, hooks))}."
                mistake = Mistake(f"`{name}` is not available at {', '.join(wrong)}.", fix)
                self._mistakes.add(fields.nodes[key], mistake)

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

    def _reroute(self, node: Node, name: str) -> Reroute:
        if not isinstance(node, MappingNode):
            raise Mistake("`reroute` must be a mapping.", "Write `reroute: {route: NAME}`.")
        fields = Fields(node, "`reroute`", {"route": self._route, "model": values.text}, self._mistakes)
        if fields.lacks("route"):
            raise Mistake("`reroute` has no `route`.", "Name one of the harness's `routes`.")
        return Reroute(fields.values.get("route", ""), fields.values.get("model"))

    def _route(self, node: Node, name: str) -> str:
        route = values.text(node, name)
        if self._routes is not None and route not in self._routes:
            fix = suggest(route, self._routes, "Add it to the Guard's `routes` or to ACS_HARNESS_ROUTES.")
            raise Mistake(f"`{route}` is not one of the configured routes.", fix)
        return route

    def _redact(self, node: Node, name: str) -> Redact:
        settings = {"with": "[REDACTED]"}
        if isinstance(node, MappingNode):
            fields = Fields(node, "`redact`", {"pattern": _pattern, "with": values.any_text}, self._mistakes)
            if fields.lacks("pattern"):
                raise Mistake("`redact` has no `pattern`.", "Add an RE2 pattern in single quotes.")
            settings |= fields.values
            return Redact(settings.get("pattern"), settings["with"])
        return Redact(_pattern(node, name), settings["with"])

    def _budget(self, node: Node, name: str) -> Budget:
        if not isinstance(node, MappingNode):
            raise Mistake("`budget` must be a mapping.", "Write `budget: {usd: 5}` or `{tokens: 100000}`.")
        readers: dict[str, Reader] = {
            "usd": lambda node, name: int(values.amount(node, name) * NANO),
            "tokens": values.whole,
            "per": values.one_of(("session", "user", "tenant", "agent")),
            "every": values.one_of(("hour", "day", "month")),
        }
        fields = Fields(node, "`budget`", readers, self._mistakes)
        if fields.lacks("usd", "tokens") or fields.nodes.keys() >= {"usd", "tokens"}:
            raise Mistake("`budget` takes either `usd` or `tokens`.", "Give one, and use two rules for both.")
        unit = "usd" if "usd" in fields.nodes else "tokens"
        read = fields.values
        return Budget(unit, read.get(unit, 0), read.get("per", "session"), read.get("every"))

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


def _condition(node: Node, name: str) -> Condition | None:
    # What is left of an unquoted `!x` would only repeat the mistake about the tag.
    return None if node.tag.startswith("!") else Condition(values.text(node, name))


def _pattern(node: Node, name: str) -> object:
    source = values.any_text(node, name)
    if getattr(node, "style", None) in ("|", ">"):
        # The line end that closes a YAML block would have to be in the text as well.
        source = source.rstrip("\n")
    if not source:
        raise Mistake(f"`{name}` is empty.", "Give it an RE2 pattern.")
    if "\b" in source:
        raise Mistake("In double quotes, YAML reads \\b as a backspace.", "Put the pattern in single quotes.")
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        return re2.compile(source.encode(), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        fix = "Use RE2 syntax, which has no look-around and no back-references."
        raise Mistake(f"The pattern is not valid: {reason}.", fix) from None
