"""The kinds of Guardian behind one interface: an envelope goes in, and a verified `result` comes out."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

from acs_harness.errors import is_timeout
from acs_harness.limits import STOCK_ENVELOPE_BYTES
from acs_harness.packages import import_guardian
from acs_harness.protocol import batches, failures, methods
from acs_harness.protocol.canonical import canonical_json
from acs_harness.protocol.envelope import Json
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.replies import parse_reply, result_of
from acs_harness.protocol.signing import Signer, derive_key
from acs_harness.runtime.flow import Blocking, Flow, run_sync
from acs_harness.settings import Remote, Settings

# A policy reads only the caller from these steps, and `make_identity` has made that canonical.
_LIFECYCLE = frozenset({methods.HELLO, *methods.LIFECYCLE})
# What the network or a Guardian can cause. They go by name, since a mock may raise httpx's for httpcore's.
_NETWORK_ERRORS = frozenset({"NetworkError", "TimeoutException", "RemoteProtocolError", "OSError"})

# A verified `result`, or why there is none.
Answer = Json | DecisionFailure


class Signed(NamedTuple):
    """A request that is ready to go, with how long its verdict may take."""

    envelope: Json
    body: bytes
    signer: Signer | None
    seconds: float


def sign(envelope: Json, signer: Signer | None, seconds: float) -> Signed:
    """Raises `NotCanonical`."""
    body = signer.sign(envelope, "params") if signer else canonical_json(envelope)
    return Signed(envelope, body, signer, seconds)


class Channel(Protocol):
    # Channels with equal identities reach one Guardian, and share their named sessions.
    identity: Hashable
    transport: str
    needs_content: bool
    does_io: bool

    def signer_for(self, session_id: str) -> Signer | None: ...

    def exchange(self, envelope: Json, signer: Signer | None, seconds: float) -> Flow[Json]:
        """Raises `NotCanonical` before anything is sent, or `DecisionFailure`."""

    def close(self) -> None: ...

    async def aclose(self) -> None: ...


def open_channel(settings: Settings) -> Channel:
    return RemoteChannel(settings.remote) if settings.remote else EmbeddedChannel(settings)


class RemoteChannel:
    needs_content = False
    does_io = True

    def __init__(self, remote: Remote) -> None:
        from acs_harness.emitter.http import GuardianClient, Post

        parts = urlsplit(remote.url)
        self.identity: Hashable = (remote.url, remote.key_id, derive_key(remote.secret, ""))
        self.transport = parts.scheme
        self._remote = remote
        self._name = f"The Guardian at {parts.netloc}"
        self._client = GuardianClient(remote.url, remote.verify)
        self._post = partial(Post, self._client)

    def signer_for(self, session_id: str) -> Signer:
        return Signer(derive_key(self._remote.secret, session_id), self._remote.key_id)

    def exchange(self, envelope: Json, signer: Signer | None, seconds: float) -> Flow[Json]:
        return self._exchange(sign(envelope, signer, seconds))

    def exchange_all(self, requests: list[Signed]) -> list[Answer]:
        """Sends the requests in one post, and blocks."""
        try:
            replies = run_sync(self._post_batch(requests)) if len(requests) > 1 else None
        except DecisionFailure as failure:
            return [failure.with_traceback(None)] * len(requests)
        answers: list[Answer] = []
        for position, request in enumerate(requests):
            try:
                if replies is None:
                    answers.append(run_sync(self._exchange(request)))
                else:
                    answers.append(result_of(replies[position], request.envelope, request.signer))
            except DecisionFailure as failure:
                answers.append(failure.with_traceback(None))
        return answers

    def _post_batch(self, requests: list[Signed]) -> Flow[list[Json] | None]:
        body = b"[%s]" % b",".join(request.body for request in requests)
        status, reply = yield from self._reply_to(body, max(request.seconds for request in requests))
        return batches.parse_replies(status, reply, len(requests))

    def _reply_to(self, body: bytes, seconds: float) -> Flow[tuple[int, bytes]]:
        try:
            reply: tuple[int, bytes] = yield self._post(body, seconds)
        except DecisionFailure:
            raise
        except Exception as error:
            raise self._no_reply(error, seconds) from None
        return reply

    def _exchange(self, request: Signed) -> Flow[Json]:
        envelope, body, signer, seconds = request
        try:
            status, reply = yield from self._reply_to(body, seconds)
            return result_of(parse_reply(status, reply), envelope, signer)
        except DecisionFailure as failure:
            if len(body) > STOCK_ENVELOPE_BYTES:
                # This blocks under any posture, or a long prompt would get past a Guardian that drops it.
                failure.follows_posture = False
                failure.detail += (
                    f" The envelope had {len(body):,} bytes, and many Guardians take only "
                    f"{STOCK_ENVELOPE_BYTES:,}."
                )
            raise

    def close(self) -> None:
        self._client.idle.close()

    async def aclose(self) -> None:
        await self._client.idle.aclose()

    def _no_reply(self, error: Exception, seconds: float) -> DecisionFailure:
        if _NETWORK_ERRORS.isdisjoint(kind.__name__ for kind in type(error).__mro__):
            detail = f"acs-harness met {type(error).__name__} on its way to the Guardian."
            return DecisionFailure(failures.OBSERVED_AGENT_ERROR, detail)
        if is_timeout(error):
            detail = f"{self._name} gave no complete reply in {seconds:g} seconds."
            return DecisionFailure(failures.TIMEOUT, detail, follows_posture=True)
        # Only a failure to connect is sure not to quote the traffic.
        cause = f"{error}" if type(error).__name__ == "ConnectError" else type(error).__name__
        detail = f"{self._name} cannot be reached ({cause}). Check that it runs, and its URL and CA file."
        return DecisionFailure(failures.UNREACHABLE, detail, follows_posture=True)


class EmbeddedChannel:
    """A Guardian in this process. Nothing leaves the process, so nothing is signed."""

    transport = "http"

    def __init__(self, settings: Settings) -> None:
        engine = import_guardian("policy_file (ACS_HARNESS_POLICY)").EmbeddedGuardian
        self._guardian = engine(settings.policy_file, routes=frozenset(settings.routes))
        self.identity: Hashable = object()
        self.needs_content: bool = self._guardian.needs_content
        self.does_io: bool = self._guardian.blocking
        # The wait that a Guardian names is meant for a network. Only the application's own limit holds here.
        self._timeout = settings.timeout

    def signer_for(self, session_id: str) -> None:
        return None

    def exchange(self, envelope: Json, signer: Signer | None, seconds: float) -> Flow[Json]:
        # Encoding also checks that a policy sees the same values embedded as served.
        size = 0 if envelope["method"] in _LIFECYCLE else len(canonical_json(envelope))
        handle = partial(self._guardian.handle, envelope)
        if not self._guardian.may_wait(size, envelope["method"]):
            return result_of(handle(), envelope, None)
        try:
            reply = yield Blocking(handle, self._timeout)
        except TimeoutError:
            detail = f"The embedded Guardian gave no verdict in {self._timeout:g} seconds."
            # A long prompt must not be a way past slow rules, under any posture.
            is_small = size <= STOCK_ENVELOPE_BYTES
            raise DecisionFailure(failures.TIMEOUT, detail, follows_posture=is_small) from None
        return result_of(reply, envelope, None)

    def close(self) -> None:
        self._guardian.close()

    async def aclose(self) -> None:
        self.close()


class AbsentChannel:
    """Stands where a process cannot know its Guardian. Every step fails, whatever the posture."""

    transport = "http"
    needs_content = does_io = False

    def __init__(self, reason: str) -> None:
        self.identity: Hashable = object()
        self._reason = reason

    def signer_for(self, session_id: str) -> None:
        return None

    def exchange(self, envelope: Json, signer: Signer | None, seconds: float) -> Flow[Json]:
        raise DecisionFailure(failures.HANDSHAKE_FAILURE, self._reason)

    def close(self) -> None:
        pass

    async def aclose(self) -> None:
        pass
