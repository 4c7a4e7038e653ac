"""`mask` puts placeholders in a model request. The harness puts the values back in the answer."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from yaml import MappingNode, Node

from acs_harness.protocol import methods
from acs_harness.protocol.placeholders import RESTORED_OPERATIONS
from acs_harness.text.matchers import Matcher
from acs_harness.text.patterns import pattern_matcher
from acs_harness_guardian.rpc import Json
from acs_harness_guardian.rules.action import Action, Reading, Settings
from acs_harness_guardian.rules.kinds import read_kinds, read_pattern, some_names
from acs_harness_guardian.rules.rule import Rule
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import Step
from acs_harness_guardian.syntax.document import Mistake
from acs_harness_guardian.syntax.listing import names
from acs_harness_guardian.syntax.values import Fields, Reader
from acs_harness_guardian.text.masking import Masker, Placeholders, is_maskable, label_for

# The kind of what a rule's own `pattern` and `keys` find.
_OWN_KIND = "value"


@dataclass(frozen=True, slots=True)
class Mask:
    matchers: tuple[Matcher, ...]
    # The tools that get real values. None if all do.
    tools: tuple[str, ...] | None


class _Mask(Action[Mask]):
    key = "mask"
    hooks = (methods.MODEL_CALL_REQUEST,)
    needs_text = True
    needs_secret = True

    def read(self, node: Node, reading: Reading) -> Mask:
        readers: dict[str, Reader] = {
            "detect": partial(read_kinds, reading),
            "pattern": partial(read_pattern, reading),
            "keys": some_names,
            "tools": names,
        }
        if not isinstance(node, MappingNode):
            raise Mistake("`mask` must be a mapping.", "Write it as `mask: {detect: [email, card]}`.")
        fields = Fields(node, "`mask`", readers, reading.mistakes)
        if fields.lacks("detect", "pattern", "keys"):
            raise Mistake("`mask` has nothing to find.", "Add `detect`, `pattern` or `keys`.")
        given = fields.values
        matchers = list(given.get("detect", ()))
        if "pattern" in given:
            matchers.append(pattern_matcher(given["pattern"], _OWN_KIND))
        if "keys" in given:
            matchers.append(Matcher(_OWN_KIND, keys=frozenset(given["keys"])))
        return Mask(tuple(matchers), tuple(given["tools"]) if "tools" in given else None)

    def matchers(self, setting: Mask) -> tuple[Matcher, ...]:
        return setting.matchers

    def apply(self, holding: Settings[Mask], step: Step, ruling: Ruling) -> None:
        for watch in (False, True):
            if rules := [(rule, setting) for rule, setting in holding if rule.watch is watch]:
                _mask(rules, step, ruling, watch=watch)

    def for_harness(self, rules: Iterable[Rule], ruling: Ruling) -> Json:
        """`policy_data.mask`, for a ruling that has a `mask`. `rules` are all of the policy's."""
        idle = [rule.id for rule, _ in self.among(rules) if rule.watch or rule.id not in ruling.held]
        return ruling.mask | {"idle": idle}


MASK = _Mask()


def _mask(holding: Settings[Mask], step: Step, ruling: Ruling, *, watch: bool) -> None:
    finders = defaultdict(list)
    for rule, setting in holding:
        for matcher in setting.matchers:
            finders[matcher].append(rule.id)
    for_good = step.value_of("operation") not in RESTORED_OPERATIONS
    placeholders = Placeholders(step.secret, step.value_of("tenant"), step.value_of("user.id"))
    masker = Masker(finders, placeholders, for_good=for_good)
    only_masks: list[str] = []
    for passage, spans in step.search().matches(finders):
        if is_maskable(passage):
            redacted = ruling.redacted.get(passage.path, ())
            redactions = masker.mask(passage, spans, redacted)
            if not watch:
                ruling.redactions[passage.path] = redactions
                only_masks += [] if redacted else [each["path"] for each in redactions]
    for rule, _ in holding:
        _add_finding(rule, masker, ruling, can_mask=for_good or step.restores, restores=step.restores)
    if step.restores and not watch:
        entries = [_entry(rule, setting, masker) for rule, setting in holding]
        ruling.mask = {"rules": entries, "paths": only_masks}


def _add_finding(rule: Rule, masker: Masker, ruling: Ruling, *, can_mask: bool, restores: bool) -> None:
    # Only a harness that masks can change a key.
    if rule.id in masker.stuck or (rule.id in masker.in_keys and not restores):
        reason = f"Rule `{rule.id}` matches a key in a tool's arguments, which cannot be masked."
        ruling.add(rule, "deny", reason, notify=False)
    elif masker.values[rule.id] and not can_mask:
        reason = f"Rule `{rule.id}` masks text, which this harness cannot put back. Upgrade acs-harness."
        ruling.add(rule, "deny", reason, notify=False)
    elif rule.id in masker.changed:
        ruling.add(rule, "modify", f"Rule `{rule.id}` masks text.")
    elif rule.id in masker.in_keys:
        # A modify must name a change, and none can name a key. The harness masks it after an allow too.
        ruling.add(rule, "allow", "")


def _entry(rule: Rule, setting: Mask, masker: Masker) -> Json:
    labels = sorted({label_for(matcher.kind) for matcher in setting.matchers})
    entry: Json = {"id": rule.id, "labels": labels, "values": masker.values[rule.id]}
    return entry if setting.tools is None else entry | {"tools": list(setting.tools)}
