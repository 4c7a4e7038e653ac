"""Logic written once for sync and async callers.

A flow is a generator that yields an `Effect` whenever it must wait, and is sent the outcome. `run_sync` and
`run_async` drive it. Under `run_async` a cancellation lands only in an interruptible effect: one that comes
during an exchange with the Guardian is kept until the next such effect, or the flow's end. So a flow always
learns what the Guardian decided, and can close the steps that it opened.

asyncio is imported where it is used, because importing it loads `ssl`.
"""

from __future__ import annotations

import contextvars
import inspect
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")


class Effect(ABC):
    # An effect that cannot be interrupted must end by itself within a timeout.
    interruptible: ClassVar[bool] = False

    @abstractmethod
    def run(self) -> Any: ...

    @abstractmethod
    async def arun(self) -> Any: ...


Flow = Generator[Effect, Any, T]


@dataclass(repr=False)
class Invoke(Effect):
    """Calls a model, a tool or a framework, in the caller's own thread or task."""

    function: Callable[[], Any]
    interruptible = True

    def run(self) -> Any:
        return self.function()

    async def arun(self) -> Any:
        value = self.function()
        return await value if inspect.isawaitable(value) else value


@dataclass(repr=False)
class Blocking(Effect):
    """Bounded blocking work, kept off an async caller's event loop."""

    function: Callable[[], Any]
    # After this long the wait ends with `TimeoutError`, and the work goes on in its thread.
    seconds: float | None = None

    def run(self) -> Any:
        return self.function() if self.seconds is None else in_thread(self.function).result(self.seconds)

    async def arun(self) -> Any:
        import asyncio

        return await asyncio.wait_for(asyncio.wrap_future(in_thread(self.function)), self.seconds)


@dataclass
class Sleep(Effect):
    seconds: float
    interruptible = True

    def run(self) -> None:
        time.sleep(self.seconds)

    async def arun(self) -> None:
        import asyncio

        await asyncio.sleep(self.seconds)


def in_thread(function: Callable[[], T]) -> Future[T]:
    """A thread of its own, since the application's pools may be full of work that waits for this."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(work,), name="acs-harness", daemon=True).start()
    return future


def await_here(awaitable: Awaitable[T]) -> T:
    """Await on a new event loop, in a thread that has none."""
    import asyncio

    async def wait() -> T:
        return await awaitable

    return asyncio.run(wait())


def run_sync(flow: Flow[T]) -> T:
    resume: Callable[[Any], Effect] = flow.send
    value: Any = None
    while True:
        try:
            effect = resume(value)
        except StopIteration as stop:
            result: T = stop.value
            return result
        finally:
            # An exception kept here would form a cycle with its own traceback.
            value = None
        try:
            resume, value = flow.send, effect.run()
        except BaseException as error:
            resume, value = flow.throw, error


async def run_async(flow: Flow[T]) -> T:
    resume: Callable[[Any], Effect] = flow.send
    value: Any = None
    cancellations: list[BaseException] = []
    while True:
        try:
            effect = resume(value)
        except BaseException as end:
            if cancellations:
                raise cancellations.pop() from None
            if not isinstance(end, StopIteration):
                raise
            result: T = end.value
            return result
        finally:
            value = None
        try:
            if not effect.interruptible:
                value = await _outlast(effect, cancellations)
            elif cancellations:
                raise cancellations.pop()
            else:
                value = await effect.arun()
            resume = flow.send
        except GeneratorExit:
            flow.close()
            raise
        except BaseException as error:
            resume, value = flow.throw, error


async def _outlast(effect: Effect, cancellations: list[BaseException]) -> Any:
    """Run an effect to its end, and put aside a cancellation that comes meanwhile."""
    import asyncio

    task = asyncio.get_running_loop().create_task(effect.arun())
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError as cancellation:
        cancellations[:] = [cancellation]
    await _wait_unmoved(task)
    return task.result()


async def _wait_unmoved(task: asyncio.Task[Any]) -> None:
    import asyncio

    import anyio

    # A cancelled anyio scope would otherwise cancel every further await at once.
    with anyio.CancelScope(shield=True):
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError:
                continue
