"""The Run outlasts finalizers that set context variables, whenever the collector calls them."""

import os
import subprocess
import sys

PROGRAM = """
import gc
from contextvars import ContextVar

from acs_harness import Guard
from acs_harness.adapter import current_run

trace, target = ContextVar("trace"), ContextVar("target")


class Stream:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        trace.set(object())


with Guard().scope():
    run = current_run()
    for threshold in range(1, 30):
        gc.set_threshold(threshold)
        for _ in range(200):
            Stream()
            target.reset(target.set("cache"))
            assert current_run() is run
print("The Run stayed.")
"""


def test_the_run_stays_set_when_a_collection_interrupts_another_variable(guardian):
    # The debug allocator spoils freed memory, so that reading it fails at once.
    environment = {**os.environ, **guardian.env, "PYTHONMALLOC": "debug"}
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "The Run stayed.\n", "")
