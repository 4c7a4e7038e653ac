"""What a path tells of a model call whose format has no codec. `formats.generic` reads its body."""

from __future__ import annotations

from typing import NamedTuple


class Opaque(NamedTuple):
    operation: str
    # None leaves the model to be found in the path or the body.
    model: str | None = None
    # The members that lead to the output limit, where the API is known to have one.
    limit_at: tuple[str, ...] = ()
