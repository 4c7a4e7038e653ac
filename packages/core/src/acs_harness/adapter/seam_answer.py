"""An answer at a framework's seam, with its usage and finish reasons as the wire gate reports them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import zip_longest
from typing import Any, ClassVar

from acs_harness.errors import CannotApply
from acs_harness.formats.billing import billing_of, tier_of
from acs_harness.formats.blocks import usage_of
from acs_harness.formats.content import Content
from acs_harness.formats.json_body import as_count, as_text
from acs_harness.formats.model import ModelAnswer, Usage

# Frameworks pass on each provider's own word.
_FINISH_REASONS = {
    **dict.fromkeys(("tool_calls", "tool_use", "function_call"), "tool_call"),
    **dict.fromkeys(("end_turn", "stop_sequence", "complete"), "stop"),
    "max_tokens": "length",
}


class SeamAnswer(ModelAnswer):
    """An answer from its candidates, each a list of parts over a copy. Embeddings have none.

    `usage` is the framework's own object or dict, which `usage_names` says how to read.
    """

    # For each member of `Usage`, and each unit of `Billing`: the dotted paths at which it may be, by spaces.
    usage_names: ClassVar[Mapping[str, str]] = {}

    def __init__(
        self,
        candidates: Iterable[list[Any]] = (),
        *,
        finish_reasons: Sequence[object] = (),
        model: object = None,
        response_id: object = None,
        usage: object = None,
        service_tier: object = None,
    ) -> None:
        self._candidates = list(candidates)
        words = [str(getattr(reason, "value", reason) or "").lower() for reason in finish_reasons]
        self._reasons = [_FINISH_REASONS.get(word, word) for word in words]
        self.finish_reasons = [reason for reason in self._reasons if reason]
        self.model, self.response_id = as_text(model), as_text(response_id)
        counts = {name: _count_at(usage, paths) for name, paths in self.usage_names.items()}
        self.usage = usage_of(**{name: counts.pop(name, None) for name in Usage.__annotations__})
        self.billing = billing_of(tier_of(service_tier=service_tier), counts)

    def content(self) -> Content:
        pairs = zip_longest(self._candidates, self._reasons[: len(self._candidates)])
        return Content(
            output_messages=[
                {"role": "assistant", "parts": parts, "finish_reason": reason or "stop"}
                for parts, reason in pairs
            ]
        )

    def rebuilt(self) -> Any:
        """After a modify: the framework's result, with no copy of the original text left in it."""
        raise CannotApply("this answer cannot be changed")


def member_at(owner: Any, path: str) -> Any:
    """What a dotted path leads to, through dicts and objects alike, or None."""
    return reduce(
        lambda node, name: node.get(name) if isinstance(node, Mapping) else getattr(node, name, None),
        path.split("."),
        owner,
    )


def _count_at(usage: object, paths: str) -> int | None:
    counts = (as_count(member_at(usage, path)) for path in paths.split())
    return next((count for count in counts if count is not None), None)
