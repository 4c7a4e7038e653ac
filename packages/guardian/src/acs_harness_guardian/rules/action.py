"""What a kind of rule declares. Each kind is one module here, and one line in registry.py."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from yaml import Node

from acs_harness.text.detectors import BUILT_IN
from acs_harness.text.matchers import Matcher
from acs_harness_guardian.rules.rule import Rule, Stage
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import Step
from acs_harness_guardian.syntax.document import Mistakes

S = TypeVar("S")
# Rules with what each gives for one action.
Settings = Sequence[tuple[Rule, S]]


@dataclass
class Reading:
    """What an action's reader may use of the file that is being read."""

    mistakes: Mistakes
    # These are warnings in a file of version 1, and mistakes in later ones.
    doubts: Mistakes
    warnings: Mistakes
    # The harness's routes, where they are known.
    routes: Collection[str] | None
    # The values of the top-level keys, which are read before any rule.
    top: dict[str, Any] = field(default_factory=dict)
    # The built-in detectors, and the file's own.
    kinds: dict[str, Matcher] = field(default_factory=BUILT_IN.copy)


class Action(ABC, Generic[S]):
    """`S` is what a rule's value for `key` is read into."""

    key: str
    hooks: tuple[str, ...]
    stage: ClassVar[Stage] = Stage.OTHERS
    # It works on the step's text, and so denies a step that comes without.
    needs_text: ClassVar[bool] = False
    # It uses `Step.secret`.
    needs_secret: ClassVar[bool] = False
    # At a hook on answers it can stop or change one, so that streams wait for it.
    stops_answers: ClassVar[bool] = False

    @abstractmethod
    def read(self, node: Node, reading: Reading) -> S:
        """Raises `Mistake`."""

    @abstractmethod
    def apply(self, holding: Settings[S], step: Step, ruling: Ruling) -> None:
        """Adds to the ruling what the rules that hold make of the step. It does no I/O."""

    def hooks_for(self, setting: S) -> tuple[str, ...]:
        return self.hooks

    def matchers(self, setting: S) -> tuple[Matcher, ...]:
        """What it looks for in the step's text."""
        return ()

    def also_needs(self, hooks: Sequence[str]) -> Iterable[str]:
        """What the harness must send beside the rule's own hooks."""
        return ()

    def among(self, rules: Iterable[Rule]) -> Settings[S]:
        return [(rule, rule.actions[self.key]) for rule in rules if self.key in rule.actions]
