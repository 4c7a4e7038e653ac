"""A tool call's arguments, between the SDK's forms and the named values that the Guardian judges."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from acs_harness.adapter import NEUTRAL_SENTENCE

T = TypeVar("T")


class Withheld(Exception):
    """Carries what the model must read to an executor that shows it an error's text."""


class UnfitArguments(Exception):
    """A modify left arguments that the tool cannot take, so it does not run."""

    def __init__(self) -> None:
        super().__init__(NEUTRAL_SENTENCE)


class JsonArguments:
    """Arguments that travel as text. Text that is no JSON object is shown as the argument `input`."""

    def __init__(self, text: str) -> None:
        self._text = text
        try:
            value = json.loads(text or "{}")
        except (ValueError, RecursionError):
            value = None
        self._is_object = isinstance(value, dict)
        self.shown: dict[str, Any] = value if self._is_object else {"input": text}

    def text_for(self, approved: dict[str, Any]) -> str:
        """The model's own text, unless the Guardian changed something."""
        if not self._is_object:
            return fitted(str, only(approved, ["input"])["input"])
        # As text, because 1 equals True and NaN equals nothing.
        text = json.dumps(approved, ensure_ascii=False)
        return self._text if text == json.dumps(self.shown, ensure_ascii=False) else text


def only(approved: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    if not approved.keys() <= set(names):
        raise UnfitArguments
    return approved


def fitted(kind: type[T], value: Any) -> T:
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError:
        raise UnfitArguments from None


def status_if_unfit(value_or_error: Any) -> str | None:
    return "blocked" if isinstance(value_or_error, UnfitArguments) else None
