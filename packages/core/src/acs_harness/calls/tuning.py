"""A call's model, output limit and temperature, changed only in ways that its provider accepts."""

from __future__ import annotations

import logging
import math
from functools import lru_cache

from acs_harness.errors import CannotApply
from acs_harness.formats.known_models import most_output_tokens
from acs_harness.formats.model import GENERATIVE_OPERATIONS, ModelRequest
from acs_harness.protocol.decisions import is_count
from acs_harness.protocol.envelope import Json

logger = logging.getLogger("acs_harness")

# Frameworks give a call with no limit its model's maximum, which servers with a smaller context reject.
_LIMIT_IN_PLACE_OF_A_MAXIMUM = 8_192


class Tuning:
    """The attributes are the call as it now stands."""

    def __init__(self, request: ModelRequest) -> None:
        self._request = request
        self.model = request.model
        self.max_tokens = request.max_tokens
        # The protocol has no temperature below zero. The provider rejects one, or takes it for none.
        self.temperature = request.temperature if (request.temperature or 0) >= 0 else None

    def limit_in(self, overrides: Json) -> int | None:
        """None if there is nothing to change."""
        if "max_tokens" not in overrides:
            return None
        limit: int = overrides["max_tokens"]
        if not is_count(limit, least=1):
            raise CannotApply("max_tokens is not a whole number above zero")
        return None if self._is_within(limit) or self._request.operation == "embeddings" else limit

    def temperature_in(self, overrides: Json) -> float | None:
        """None if there is nothing to change."""
        if "temperature" not in overrides:
            return None
        temperature: float = overrides["temperature"]
        if type(temperature) not in (int, float) or not 0 <= temperature < math.inf:
            raise CannotApply("temperature is not a number of zero or more")
        unchanged = temperature == self.temperature or self._request.operation == "embeddings"
        return None if unchanged else temperature

    def change(
        self, model: str | None, limit: int | None, temperature: float | None, *, moved: bool
    ) -> list[str]:
        """Returns the names of what changed. `moved` if the call now goes to a route."""
        changes = []
        if model is not None:
            limit = limit or self._limit_on(model, moved=moved)
            self._set_model(model)
            changes.append("model")
        if limit is not None:
            self.max_tokens = min(limit, most_output_tokens(self.model) or limit)
            self._request.set_max_tokens(self.max_tokens)
            changes.append("max_tokens")
        # The temperature comes last, since a low limit can turn thinking off.
        if temperature is not None and self._takes_temperature():
            self._request.set_temperature(temperature)
            self.temperature = temperature
            changes.append("temperature")
        return changes

    def _is_within(self, limit: int) -> bool:
        # Some servers read a limit of zero or less as no limit.
        return self.max_tokens is not None and 0 < self.max_tokens <= limit

    def _limit_on(self, model: str, *, moved: bool) -> int | None:
        """A lower limit, if the new model would reject the caller's."""
        if not self.max_tokens:
            return None
        most = most_output_tokens(model)
        if most is None and moved and self.max_tokens == most_output_tokens(self.model):
            most = _LIMIT_IN_PLACE_OF_A_MAXIMUM
        return None if most is None or self._is_within(most) else most

    def _set_model(self, model: str) -> None:
        self._request.set_model(model)
        self.model = model
        if self._request.operation in GENERATIVE_OPERATIONS:
            self._request.suit_model(model)
            if not self._request.takes_temperature(model):
                self.temperature = None

    def _takes_temperature(self) -> bool:
        # Such models take only 1. A caller that sets another knows its server better than we do.
        if self.temperature not in (None, 1) or self._request.takes_temperature(self.model):
            return True
        _warn_once(self.model)
        return False


@lru_cache(maxsize=64)
def _warn_once(model: str | None) -> None:
    logger.warning(
        "The Guardian's temperature was left out of a call to %r, which rejects one (always, or while it "
        "thinks).",
        model,
    )
