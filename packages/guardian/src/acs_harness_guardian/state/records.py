"""What a store holds: expiring JSON records, each of a kind. The shapes below are format 1 of the state."""

from __future__ import annotations

import hashlib
from enum import StrEnum
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

import orjson

FORMAT_VERSION = 1
MINUTE, HOUR, DAY = 60, 3600, 86400
SESSION_SECONDS = 30 * DAY
CALL_SECONDS = DAY
LONGEST_WAIT_SECONDS = 30 * DAY
# How long an approval is remembered once its wait is over.
OUTCOME_SECONDS = 30 * DAY

Record = dict[str, Any]


class Kind(StrEnum):
    SESSION = "session"
    CLOSED = "closed"
    # What a session shares with its subagents.
    FAMILY = "family"
    # What the sessions of one tenant, user and name share, whatever their agent.
    CONVERSATION = "conversation"
    # Which of the sessions that have had one name is the open one.
    NAME = "name"
    # The budgets of a turn.
    TURN = "turn"
    # A model or tool call that waits for its result.
    CALL = "call"
    # A question that waits for the application's approver.
    ASK = "ask"
    # What an admin is shown of a kept question. It goes when the question is answered or expires.
    QUESTION = "question"
    # What became of a kept question.
    APPROVAL = "approval"
    # Which approval a tool call's id was last asked about under.
    PAUSE = "pause"
    BUDGET = "budget"
    SEEN = "seen"
    SECRET = "secret"


class Address(NamedTuple):
    kind: Kind
    key: str


class LinkRecord(TypedDict):
    """Lets a gateway continue a call."""

    digest: str
    # A `Continued` as JSON text, which Lua would otherwise change.
    continued: str


class SessionRecord(TypedDict, total=False):
    """What the harness said at the handshake. A closed session keeps its owner and its `chain`."""

    methods: list[str]
    # None where the client does not say.
    content: bool | None
    routes: list[str] | None
    # Each route's name, address and port.
    route_servers: list[tuple[str, str, int]]
    policy: str
    # Those of the first handshake.
    agent: str
    tenant: str
    # The harness can redact a stream as it flows.
    stream_filter: bool
    # The harness can put masked values back.
    mask: bool
    # The harness keeps a copy of what the session has touched.
    remembers: bool
    # The harness can send steps in batches.
    may_queue: bool
    # The rest of these are set for a named session only. The two keys lead to records of their own.
    name: str
    generation: int
    name_key: str
    conversation: str
    # Set for a gateway's session that continues an application's call.
    link: LinkRecord
    # The length and the head of the hash chain.
    chain: tuple[int, str]


class FamilyRecord(TypedDict, total=False):
    """The first session's id holds the family's record, and a subagent's id the three keys that lead on."""

    root: str
    conversation: str
    turn: str
    # Whose the subagent is, if a key with limited rights started it.
    agent: str
    tenant: str
    members: list[str]
    tools: list[str]
    labels: list[str]
    watched_labels: list[str]
    spent: dict[str, tuple[int, int]]


class Continued(TypedDict):
    """Whose call a gateway continues."""

    agent: str
    key: str
    tenant: str
    tenant_bound: bool
    user_context: dict[str, Any]
    context: dict[str, Any]
    detached: bool
    in_turn: bool
    family: FamilyRecord
    touched: dict[str, list[str]]
    # The call's variables that only the application can know.
    of_call: dict[str, Any]
    # The rules whose question the application's approver has answered with yes.
    approved: list[str]


class AccountRecord(TypedDict):
    # For each "RULE:UNIT:EVERY", the start of the period and what was spent in it.
    spent: dict[str, tuple[int, int]]
    # `per`, with the tenant, user or agent. An older release's account has none until it is next used.
    owner: NotRequired[dict[str, str]]


class Hold(TypedDict):
    """An amount that a call has taken from one account, which is all that settling needs to know."""

    kind: str
    key: str
    # How long the account is kept after its last use.
    life: int
    name: str
    unit: str
    period: int
    amount: int


class CallRecord(TypedDict, total=False):
    """Beside these members, it holds the call's variables under their names, such as `model.name`."""

    operation: str
    estimated_input_tokens: int
    tools_in_history: list[str]
    stored_answer: bool
    holds: list[Hold]
    output_limit: int
    # A later request stood for the same call.
    superseded: bool
    # The harness gave the call up before its request was judged.
    withdrawn: bool
    # These are for a call to a gateway. `refusal` is the verdict that stopped it there.
    link: LinkRecord
    refusal: dict[str, Any]
    # The key of the approval that a tool call has used up.
    approval: str


class QuestionRecord(TypedDict):
    question: str
    tool: str
    arguments: dict[str, Any]
    agent: str
    tenant: str
    user: str
    # In seconds since 1970.
    expires: int


class ApprovalRecord(TypedDict):
    state: Literal["waiting", "approved", "rejected", "used"]
    expires: int
    # The rules that asked, and so those that a yes satisfies.
    rules: list[str]
    agent: str
    tenant: str
    # Who answered, and when. A resume that rejects has no `by`.
    by: NotRequired[str]
    at: NotRequired[str]
    # The attempt at the call that used the yes, if it has further Guards to ask.
    attempt: NotRequired[str]


class StoreError(Exception):
    """The store cannot be used just now. The message holds no URL, since one may hold a password."""


def digest_key(*parts: str) -> str:
    """A key of fixed length for names that come from the traffic."""
    return hashlib.sha256(orjson.dumps(parts)).hexdigest()[:32]


def encode(record: Record) -> bytes:
    return orjson.dumps({"format": FORMAT_VERSION, "record": record})


def decode(stored: bytes) -> Record:
    """A record that cannot be read is an error: taking it as missing would reset a budget."""
    try:
        wrapper = orjson.loads(stored)
        version, record = wrapper["format"], wrapper["record"]
    except (orjson.JSONDecodeError, KeyError, TypeError):
        raise StoreError("a stored record is damaged") from None
    if version != FORMAT_VERSION or type(record) is not dict:
        raise StoreError(f"a stored record is not in format {FORMAT_VERSION}; upgrade acs-harness-guardian")
    return record
