"""What a key may do."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass


class Names:
    """Names in which `*` stands for any text. No other character is special."""

    def __init__(self, patterns: Iterable[str]) -> None:
        globs = (re.sub(r"[?[]", r"[\g<0>]", pattern) for pattern in patterns)
        self._pattern = re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)")

    def __contains__(self, name: str) -> bool:
        return bool(name) and self._pattern.match(name) is not None


@dataclass(frozen=True)
class Rights:
    """None for `agents` or `tenants` means any. The embedded Guardian's callers have no `key_id`."""

    key_id: str = ""
    agents: Names | None = None
    tenants: Names | None = None
    enforce: bool = False
    admin: bool = False

    @property
    def is_limited(self) -> bool:
        return self.agents is not None or self.tenants is not None

    def covers_agent(self, agent: str) -> bool:
        return self.agents is None or agent in self.agents

    def covers_tenant(self, tenant: str) -> bool:
        """A key with `tenants` does not cover what has no tenant."""
        return self.tenants is None or tenant in self.tenants

    def covers(self, agent: str, tenant: str) -> bool:
        return self.covers_agent(agent) and self.covers_tenant(tenant)
