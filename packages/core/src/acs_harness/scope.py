"""What `guard.scope` returns."""

from __future__ import annotations

import logging
from types import TracebackType

from acs_harness.errors import ConfigError, Denied
from acs_harness.runs.run import Run
from acs_harness.runtime.flow import Flow, run_async, run_sync

logger = logging.getLogger("acs_harness")


class Scope:
    """One turn, for `with` or `async with`.

    The turn starts at its first step, so that an adapter inside can still name the agent and the session.
    If it has no step, it starts and ends as the block does.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._skip_if_unused = False
        self._active = run.active()

    def __enter__(self) -> None:
        if self._run.turns:
            raise ConfigError("A scope is one turn and cannot be entered twice. Call guard.scope() again.")
        self._run.attach()
        self._active.__enter__()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        run_sync(self._leave(error))

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await run_async(self._leave(error))

    def _only_if_used(self) -> Scope:
        self._skip_if_unused = True
        return self

    def _leave(self, error: BaseException | None) -> Flow[None]:
        # A dropped generator is closed wherever it is collected, and has run no further.
        if not self._active.leave() and not isinstance(error, GeneratorExit):
            logger.warning(
                "A guard.scope() ended in another context than it began in, so model calls made after its "
                "first `yield` were not judged in it. This happens in a sync FastAPI dependency or response "
                "generator. Use ScopeMiddleware, or a scope with no `yield` inside."
            )
        run = self._run
        if (
            error is None
            and run.live
            and not (run.turns[0].is_claimed or run.has_inner_run or self._skip_if_unused)
        ):
            try:
                yield from run.turns[0].open()
            except Denied as refusal:
                yield from run.finish(refusal)
                raise
        yield from run.finish(error)
