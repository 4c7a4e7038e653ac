"""The one record of which text a Run may show, so that each text gets its agentResponse once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from acs_harness.calls.messages import judge_final_response
from acs_harness.formats.content import Media
from acs_harness.runs.run import Run
from acs_harness.runtime.flow import Flow


@dataclass(repr=False)
class _Record:
    # Each text that has had its verdict, and what may be shown in its place.
    allowed: dict[str, str] = field(default_factory=lambda: {"": ""})
    # The pieces that main calls have streamed, and that have not reached the agent's caller yet.
    on_their_way: list[str] = field(default_factory=list)


_records: WeakKeyDictionary[Run, _Record] = WeakKeyDictionary()


class Released:
    """A view of one Run's record. A model's answer has its verdict; what hooks and tools write has none."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._record = _records.setdefault(run, _Record())

    @property
    def last_answer(self) -> str | None:
        """The text of the last main answer that was a final response, as it was released."""
        return self.run.response

    def answered(self, text: str) -> None:
        """Notes the text of a main answer that has passed its gate."""
        self._record.allowed[text] = text

    def streamed(self, piece: str) -> None:
        """Notes a piece of a main answer that has passed its gate."""
        if piece:
            self._record.on_their_way.append(piece)

    def was_streamed(self, piece: str) -> bool:
        """Whether a piece on its way to the caller is the model's own. Ask once for each."""
        pending = self._record.on_their_way
        if piece in pending:
            pending.remove(piece)
            return True
        # Middleware may have cut the same text into other pieces.
        if not (text := "".join(pending)).startswith(piece):
            return False
        pending[:] = filter(None, [text[len(piece) :]])
        return True

    def judge(self, texts: Sequence[str]) -> Flow[list[str]]:
        """What may be shown for each text of a final response. Only new ones are put to the Guardian."""
        known = self._record.allowed
        if new := list(dict.fromkeys(text for text in texts if text not in known)):
            answer = self.run.response
            allowed = list(map(str, (yield from judge_final_response(self.run, new)) or new))
            self.run.response = answer
            known.update(zip(allowed, allowed, strict=True))
            known.update(zip(new, allowed, strict=True))
        return [known[text] for text in texts]

    def judge_media(self, media: Media) -> Flow[None]:
        """For a final response that is a file. It can be refused, but not redacted."""
        if (key := str(media.describe())) not in self._record.allowed:
            answer = self.run.response
            yield from judge_final_response(self.run, [media])
            self.run.response, self._record.allowed[key] = answer, key
