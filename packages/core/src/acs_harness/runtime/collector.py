"""Keeps the garbage collector of Python 3.11 from damaging the context that holds the Run.

There a collection can start in the middle of `ContextVar.set` or `reset`. If a finalizer then sets any
variable, as that of LiteLLM's streams does, it frees the mapping that the interrupted call is still reading.
Other variables can vanish, ours among them. Later versions collect only between bytecodes.
"""

from __future__ import annotations

import gc
import sys
import threading
from contextvars import copy_context

_kept = threading.local()


def protect_context() -> None:
    if sys.version_info < (3, 12):
        gc.callbacks.append(_keep_mapping)


def _keep_mapping(phase: str, _: object) -> None:
    # Under gevent, a thread's own values are gone once the interpreter shuts down.
    if phase == "start" and not sys.is_finalizing():
        # A copy shares the mapping, which then lives until this thread's next collection.
        _kept.context = copy_context()
