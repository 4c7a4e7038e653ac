"""Who a turn is for, and where its notices and questions go."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from acs_harness.errors import ConfigError, Unreadable
from acs_harness.judging.callbacks import Callback, checked_callback
from acs_harness.protocol.envelope import Json, known
from acs_harness.protocol.projection import encodable, to_json


class Identity(NamedTuple):
    session: str | None = None
    user: str | None = None
    roles: tuple[str, ...] | None = None
    tenant: str | None = None
    context: Json | None = None
    on_notice: Callback | None = None
    approver: Callback | None = None
    agent: str | None = None
    platform: str | None = None
    # The model that the turn starts with.
    model: str | None = None
    labels: tuple[str, ...] = ()
    # At a gateway: the link to the application's call, whose caller the Guardian then gives the turn.
    link: str | None = None

    def over(self, other: Identity) -> Identity:
        """These values, and the other's where these have none. Labels add up."""
        merged = Identity._make(
            theirs if ours is None else ours for ours, theirs in zip(self, other, strict=True)
        )
        return merged.with_labels(other.labels) if other.labels else merged

    def with_labels(self, labels: Iterable[str]) -> Identity:
        return self._replace(labels=tuple(dict.fromkeys([*self.labels, *labels])))

    def same_conversation(self, other: Identity) -> bool:
        return (self.session, self.user, self.tenant) == (other.session, other.user, other.tenant)

    def user_context(self) -> Json:
        return known(user_id=self.user, roles=None if self.roles is None else list(self.roles))


def make_identity(
    *,
    session: object = None,
    user: object = None,
    roles: Iterable[str] | None = None,
    tenant: object = None,
    context: Mapping[str, Any] | None = None,
    on_notice: Callback | None = None,
    approver: Callback | None = None,
    agent: object = None,
    platform: str | None = None,
    model: object = None,
    labels: Iterable[str] | None = None,
    link: str | None = None,
) -> Identity:
    if not isinstance(context, Mapping | None):
        raise ConfigError(f"context must be a mapping, not a {type(context).__name__}.")
    try:
        claims = to_json(context)
    except Unreadable as error:
        raise ConfigError(f"context cannot be sent to a Guardian: {error}.") from None
    if isinstance(roles, str):
        roles = [roles]
    return Identity(
        session=_name(session),
        user=_name(user),
        roles=None
        if roles is None
        else tuple(to_json(role if isinstance(role, str) else str(role)) for role in roles),
        tenant=_name(tenant),
        context=claims,
        on_notice=checked_callback("on_notice", on_notice),
        approver=checked_callback("approver", approver),
        agent=_name(agent),
        platform=platform,
        model=_name(model),
        labels=() if labels is None else _labels(labels),
        link=None if link is None else encodable(link),
    )


def _labels(given: object) -> tuple[str, ...]:
    labels = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(label, str) and label for label in labels):
        raise ConfigError('labels must be a list of names, such as ["customer"].')
    return tuple(dict.fromkeys(map(to_json, labels)))


def _name(value: object) -> str | None:
    """Ids often come as numbers or UUIDs."""
    return None if value is None else encodable(str(value)) or None
