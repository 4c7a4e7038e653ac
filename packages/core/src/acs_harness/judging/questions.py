"""Lists and answers the questions that the Guardian keeps."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

from acs_harness.emitter.verdict import Verdict
from acs_harness.errors import ConfigError, NotWaiting
from acs_harness.judging.harness import DEFAULT_AGENT, Harness
from acs_harness.protocol import questions
from acs_harness.protocol.canonical import NotCanonical
from acs_harness.protocol.envelope import Json, new_id, request_envelope
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.runtime.flow import Flow

logger = logging.getLogger("acs_harness")

_WAIT_SECONDS = 60
_METHOD_NOT_FOUND, _INVALID_PARAMS = -32601, -32602


@dataclass(frozen=True, kw_only=True)
class Question:
    """A tool call that waits for a person's answer."""

    id: str
    question: str
    tool: str
    arguments: Mapping[str, Any] = field(repr=False)
    agent: str
    user: str | None
    tenant: str | None
    expires: datetime


def waiting_questions(harness: Harness) -> Flow[list[Question]]:
    """Those that expire first come first."""
    found, after = [], ""
    while after is not None:
        page = yield from _ask(harness, questions.LIST, {"after": after})
        for shown in page["questions"]:
            shown["expires"] = datetime.fromisoformat(shown["expires"])
            found.append(Question(**{each.name: shown[each.name] for each in fields(Question)}))
        after = page["next"]
    return sorted(found, key=lambda question: question.expires)


def answer_question(harness: Harness, approval_id: str, approve: bool, by: str) -> Flow[None]:
    if not isinstance(approve, bool):
        raise ConfigError(f"approve must be True or False, not a {type(approve).__name__}.")
    if not (isinstance(by, str) and 0 < len(by.strip()) <= questions.LONGEST_NAME):
        raise ConfigError(f"by must name who answers, in up to {questions.LONGEST_NAME} characters.")
    if not isinstance(approval_id, str):
        raise ConfigError(f"An approval's id is a string, not a {type(approval_id).__name__}.")
    line = yield from _ask(harness, questions.ANSWER, {"id": approval_id, "approve": approve, "by": by})
    if harness.audit is not None:
        told = {each.name: line[each.name] for each in fields(Verdict) if each.name in line}
        try:
            harness.audit.append(
                Verdict(time=line["approval"]["at"], method=questions.ANSWER, session="", **told)
            )
        except OSError as error:
            # The answer stands. The verdict that it leads to names it too, and is refused without a line.
            logger.error("The audit file %s cannot be written: %s.", harness.audit.path, error.strerror)


def _ask(harness: Harness, method: str, payload: Json) -> Flow[Json]:
    channel, session_id = harness.emitter.channel, new_id()
    metadata = {"agent_id": harness.settings.agent_id or DEFAULT_AGENT, "session_id": session_id}
    envelope = request_envelope(method, new_id(), metadata, payload, None)
    seconds = harness.settings.timeout or _WAIT_SECONDS
    try:
        return (yield from channel.exchange(envelope, channel.signer_for(session_id), seconds))
    except NotCanonical:
        raise ConfigError("The id and the name must be valid Unicode text.") from None
    except DecisionFailure as failure:
        if failure.error_code == _METHOD_NOT_FOUND:
            raise ConfigError("This Guardian keeps no questions. Upgrade the server.") from None
        kind = NotWaiting if failure.error_code == _INVALID_PARAMS else ConfigError
        raise kind(failure.reason or failure.detail) from None
