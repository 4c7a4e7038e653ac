"""The contract between the wire gate and the codec of one provider API. All bytes here are uncompressed."""

from __future__ import annotations

from abc import ABC, abstractmethod

from acs_harness.formats.model import ModelAnswer, ModelRequest


class WireAnswer(ModelAnswer, ABC):
    @abstractmethod
    def encode(self) -> bytes:
        """The whole body or stream for the caller, with the redactions made through `content()`."""


class StreamReader(ABC):
    """Reads one streamed answer. How the bytes are split into chunks never changes the outcome.

    All that `feed` returned, followed by `withheld()`, is the provider's stream byte for byte, less the usage
    chunk that only the harness asked for. `feed` and `finish` raise `Unreadable` for anything that could hide
    an answer from the Guardian.
    """

    @abstractmethod
    def feed(self, chunk: bytes) -> bytes:
        """Take in bytes, and return the whole events that a live stream may pass on before the verdict.

        From the first tool call or closing event on, everything is withheld, so the order never changes.
        """

    @abstractmethod
    def finish(self) -> WireAnswer:
        """The answer so far. Called once, at the end of the stream or where it was cut off."""

    @abstractmethod
    def withheld(self) -> bytes:
        """After `finish`: what `feed` did not return."""


class WireRequest(ModelRequest, ABC):
    """One HTTP request to a model. It owns its parsed body, which the setters and redactions edit."""

    # The URL path to send, percent-encoded, with no query. `set_model` changes it if it holds the model.
    path: str
    # Values that an edit needs in a header that holds a list, beside the caller's own.
    header_additions: tuple[tuple[str, str], ...] = ()

    @abstractmethod
    def encode(self) -> bytes:
        """The body to send. Called only after an edit: an unedited request leaves as the caller wrote it."""

    @abstractmethod
    def for_route(self, api_key: str | None) -> tuple[str, dict[str, str]]:
        """Prepare to go to a route: the path and query to put after its `base_url`, and its credential
        headers. Called after the setters and before `encode`."""

    def ask_for_usage(self) -> bool:
        """Ask a stream for the usage that it would leave out. True if that changed the request."""
        return False

    def stop_asking_for_usage(self) -> None:
        """Undo `ask_for_usage`, for a server that rejects it."""

    @abstractmethod
    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        """Read a 2xx answer that is not a stream. Raises `Unreadable`."""

    def stream_reader(self, content_type: str) -> StreamReader | None:
        """A reader if a 2xx answer of this type is a stream, else None, and `read_answer` is used."""
        return None
