"""Reaches the Guardian as the harness does: by its URL and key, or by the policy file and its state."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from acs_harness.emitter.audit import AuditFile
from acs_harness.emitter.channels import RemoteChannel
from acs_harness.emitter.verdict import Verdict
from acs_harness.errors import ConfigError
from acs_harness.protocol.envelope import Json, new_id, request_envelope, timestamp
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.runtime.flow import run_sync
from acs_harness.settings import load_settings
from acs_harness_guardian import rpc
from acs_harness_guardian.admin.operations import OPERATIONS
from acs_harness_guardian.admin.request import AdminRequest
from acs_harness_guardian.display import printable
from acs_harness_guardian.keys.rights import Rights
from acs_harness_guardian.policy import Policy, load_policy
from acs_harness_guardian.rpc import RpcError
from acs_harness_guardian.state import STATE_VARIABLE, Store, StoreError, open_store

AGENT = "acs-harness-admin"
_WAIT_SECONDS = 60

# Takes an operation's method and payload, and gives its result. Raises `ConfigError`.
Ask = Callable[[str, Json], Json]


@contextmanager
def connect() -> Iterator[Ask]:
    settings = load_settings()
    if settings.remote:
        with closing(RemoteChannel(settings.remote)) as channel:
            yield partial(_ask_server, channel)
        return
    assert settings.policy_file is not None
    policy, state = load_policy(settings.policy_file), os.environ.get(STATE_VARIABLE)
    if not state:
        raise ConfigError(
            f"{STATE_VARIABLE} is not set, so each program keeps its state in its own memory, where no "
            "command can reach it. Set it here as the programs have it, or set ACS_GUARDIAN_URL."
        )
    if "://" not in state and not os.path.exists(state):
        raise ConfigError(f"{STATE_VARIABLE} names {state}, which does not exist. Check the path.")
    with closing(open_store(state, STATE_VARIABLE, sessions=1)) as store:
        yield partial(_ask_store, policy, store, settings.audit_file)


def _ask_server(channel: RemoteChannel, method: str, payload: Json) -> Json:
    session_id = new_id()
    envelope = request_envelope(
        method, new_id(), {"agent_id": AGENT, "session_id": session_id}, payload, None
    )
    try:
        return run_sync(channel.exchange(envelope, channel.signer_for(session_id), _WAIT_SECONDS))
    except DecisionFailure as failure:
        if failure.error_code == rpc.METHOD_NOT_FOUND:
            raise ConfigError("This Guardian does not have that operation. Upgrade the server.") from None
        raise ConfigError(printable(failure.reason or failure.detail)) from None


def _ask_store(policy: Policy, store: Store, audit_file: str | None, method: str, payload: Json) -> Json:
    """Whoever can open the state is its admin."""

    def record(fields: Json) -> None:
        line: Json = {"time": timestamp(), "method": method, "decision": "allow", "policy": policy.digest}
        line |= {"agent": "", "session": "", **fields}
        try:
            if audit_file:
                AuditFile(audit_file).append(Verdict(**line))
        except OSError as error:
            raise ConfigError(
                f"{audit_file} cannot be written, so nothing was changed: {error.strerror}."
            ) from None

    try:
        return OPERATIONS[method](AdminRequest(payload, Rights(admin=True), policy, store, record))
    except RpcError as error:
        raise ConfigError(printable(f"{str(error).rstrip('.')}.")) from None
    except StoreError as error:
        raise ConfigError(f"The Guardian's state cannot be used: {error}.") from None
