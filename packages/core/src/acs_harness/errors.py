"""The errors that users meet."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from functools import cache, partial
from typing import Any, cast

# Frameworks pass error text to models and end users, so a refusal never says more than this.
NEUTRAL_SENTENCE = "This action was blocked by policy."


class ConfigError(Exception):
    """A setting, a policy file or an installed library keeps the harness from guarding."""


class Denied(Exception):
    """A step was refused: by a verdict (`failure` is None), or because none could be had.

    `request_id` is the id under which the refusal is recorded.
    """

    def __init__(
        self,
        *,
        method: str,
        reasoning: str = "",
        reason_codes: Iterable[str] = (),
        failure: str | None = None,
        request_id: str | None = None,
    ) -> None:
        # This skips super(), since adapters mix in framework errors whose constructors want other arguments.
        Exception.__init__(self, NEUTRAL_SENTENCE)
        self.method = method
        self.reasoning = reasoning
        self.reason_codes = list(reason_codes)
        self.failure = failure
        self.request_id = request_id
        self.add_note(f"acs-harness refused {method} ({failure or 'verdict'}): {reasoning}")

    def __str__(self) -> str:
        return NEUTRAL_SENTENCE

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._facts()), (), {"request_id": self.request_id}

    def as_type(self, kind: type[Denied]) -> Denied:
        """A fresh copy of this refusal, as an adapter's subclass."""
        copy = kind(**self._facts())
        # Set afterwards, because a subclass's constructor need not take it.
        copy.request_id = self.request_id
        return copy

    def _facts(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "reasoning": self.reasoning,
            "reason_codes": self.reason_codes,
            "failure": self.failure,
        }


class Pending(Denied):
    """A tool call waits for an approval, and its run has no way to pause. The tool has not run."""

    def __init__(self, *, approval_id: str, question: str = "", **facts: Any) -> None:
        Denied.__init__(self, **facts)
        self.approval_id = approval_id
        self.question = question

    def __reduce__(self) -> tuple[Any, ...]:
        # An adapter's subclass has no name to be found by, so it comes back as a plain Pending.
        return partial(Pending, **self._facts()), (), {"request_id": self.request_id}

    def as_type(self, kind: type[Denied]) -> Denied:
        return super().as_type(_pending_as(cast("Hashable", kind)))

    def _facts(self) -> dict[str, Any]:
        return super()._facts() | {"approval_id": self.approval_id, "question": self.question}


@cache
def _pending_as(kind: Any) -> type[Denied]:
    """A Pending that a framework lets through as it does the adapter's other refusals."""
    return (
        Pending if issubclass(Pending, kind) else type("Pending", (Pending, kind), {"__module__": __name__})
    )


class NotWaiting(ConfigError, LookupError):
    """An answer was for a question that is unknown, answered or expired. It has changed nothing."""


class CannotApply(Exception):
    """A modify cannot be applied in full, which makes it a deny. The text never quotes traffic."""


class Unreadable(Exception):
    """A request or answer cannot be put to the Guardian, so it is refused. The text never quotes traffic."""


def causes_of(error: BaseException) -> Iterator[BaseException]:
    """The error, its explicit causes, and the members of any group among them."""
    pending, seen = [error], set()
    while pending:
        error = pending.pop()
        if id(error) not in seen:
            seen.add(id(error))
            yield error
            if isinstance(error, BaseExceptionGroup):
                pending.extend(reversed(error.exceptions))
            if error.__cause__ is not None:
                pending.append(error.__cause__)


def is_timeout(error: BaseException) -> bool:
    """By name, since each HTTP client, SDK and framework has timeout classes of its own."""
    return any("Timeout" in kind.__name__ for cause in causes_of(error) for kind in type(cause).__mro__)
