"""The values that one conversation has masked. They are kept in this process's memory, and nowhere else."""

from __future__ import annotations

import weakref
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import islice

from acs_harness.errors import CannotApply
from acs_harness.limits import MAX_MASKED_VALUES
from acs_harness.masking.lexicon import Lexicon, tokens_of
from acs_harness.protocol.placeholders import MaskRule


@dataclass(slots=True, repr=False)
class MaskedValue:
    placeholder: str
    value: str
    # The rules that have found it.
    rule_ids: set[str] = field(default_factory=set)
    tokens: set[str] = field(default_factory=set)


class MaskMemory:
    """Masked values and their rules. Parallel calls share one, so each change is a single atomic call."""

    def __init__(self) -> None:
        self.by_placeholder: dict[str, MaskedValue] = {}
        self.lexicon: Lexicon[MaskedValue] = Lexicon()
        # How many values have each token.
        self._uses: Counter[str] = Counter()
        # Each rule as it last held, without its values.
        self.rules: dict[str, MaskRule] = {}

    def learn(self, rules: list[MaskRule]) -> None:
        if len(self.by_placeholder) > MAX_MASKED_VALUES:
            self._forget_older_half()
        for rule in rules:
            self.rules[rule.id] = replace(rule, values={})
            for placeholder, value in rule.values.items():
                masked = self.by_placeholder.setdefault(placeholder, MaskedValue(placeholder, value))
                if masked.value != value:
                    raise CannotApply("two values of this conversation have the same placeholder")
                masked.rule_ids.add(rule.id)
                self.lexicon.add(value, masked)
                if not masked.tokens:
                    masked.tokens = tokens_of(value)
                    self._uses.update(masked.tokens)

    def may_be_part_of_another(self, masked: MaskedValue) -> bool:
        return all(self._uses[token] > 1 for token in masked.tokens)

    def may_give(self, masked: MaskedValue, tool: str) -> bool:
        """Whether every rule that has found the value lets this tool have it."""
        return all(self.rules[rule_id].trusts(tool) for rule_id in masked.rule_ids.copy())

    def _forget_older_half(self) -> None:
        kept = dict(islice(self.by_placeholder.copy().items(), len(self.by_placeholder) // 2, None))
        lexicon: Lexicon[MaskedValue] = Lexicon()
        for masked in kept.values():
            lexicon.add(masked.value, masked)
        uses = Counter(token for masked in kept.values() for token in masked.tokens)
        self.by_placeholder, self.lexicon, self._uses = kept, lexicon, uses


# Each memory goes when its conversation does.
MEMORIES: weakref.WeakKeyDictionary[object, MaskMemory] = weakref.WeakKeyDictionary()
