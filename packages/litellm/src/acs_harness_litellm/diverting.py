"""Changes what a function does in place, so that names imported earlier are covered too."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from acs_harness.adapter import Flow, run_async, run_sync

Arguments = dict[str, Any]
Handler = Callable[["Original", tuple[Any, ...], Arguments], Any]

_FILENAME = "<acs-harness-litellm>"
# A function's closure cannot be replaced, so the new code must name as many free variables as the old.
_SOURCE = """
def enclosing({cells}):
    {prefix}def diverted(*args, **kwargs):
        if False:
            [{cells}]
        handle = "HANDLER"
        return {wait}handle(args, kwargs)
    return diverted
"""


class Original:
    """A function as it was before it was diverted."""

    def __init__(self, function: FunctionType) -> None:
        self.call = FunctionType(
            function.__code__,
            function.__globals__,
            function.__name__,
            function.__defaults__,
            function.__closure__,
        )
        self.call.__kwdefaults__ = function.__kwdefaults__
        self.name = function.__name__
        self.is_async = inspect.iscoroutinefunction(function)
        self.signature = inspect.signature(function)
        self._positional = [
            name
            for name, parameter in self.signature.parameters.items()
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        ]

    def by_name(self, args: tuple[Any, ...], kwargs: Arguments) -> Arguments:
        return dict(zip(self._positional, args, strict=False)) | kwargs

    def drive(self, flow: Flow[Any]) -> Any:
        return run_async(flow) if self.is_async else run_sync(flow)


def divert(function: FunctionType, handler: Handler) -> None:
    """From now on `function` returns, or awaits, `handler(original, args, kwargs)`."""
    original = Original(function)
    source = _SOURCE.format(
        cells=", ".join(f"cell_{index}" for index in range(len(function.__code__.co_freevars))),
        prefix="async " if original.is_async else "",
        wait="await " if original.is_async else "",
    )
    code = _nested_code(_nested_code(compile(source, _FILENAME, "exec")))

    def handle(args: tuple[Any, ...], kwargs: Arguments) -> Any:
        return handler(original, args, kwargs)

    constants = tuple(handle if constant == "HANDLER" else constant for constant in code.co_consts)
    # LiteLLM reads its own signatures to tell which arguments a provider gets.
    vars(function)["__signature__"] = original.signature
    function.__code__ = code.replace(co_consts=constants, co_name=function.__name__)
    function.__defaults__ = function.__kwdefaults__ = None


def _nested_code(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))
