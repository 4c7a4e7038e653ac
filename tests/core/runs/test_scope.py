"""A scope that is held across a `yield`."""

import contextvars
from contextlib import contextmanager


def test_a_scope_whose_steps_run_in_separate_contexts_says_so(guardian, caplog):
    def body():
        with guardian.guard().scope():
            yield

    steps = body()
    # As Starlette reads a sync response body, and FastAPI a sync dependency.
    for _ in range(2):
        contextvars.copy_context().run(next, steps, None)
    assert "not judged" in caplog.text and "ScopeMiddleware" in caplog.text
    assert guardian.hooks[-1] == "sessionEnd"


def test_a_scope_in_a_context_manager_or_a_dropped_generator_says_nothing(guardian, caplog):
    def body():
        with guardian.guard().scope():
            yield

    with contextmanager(body)():
        pass
    steps = body()
    contextvars.copy_context().run(next, steps)
    steps.close()
    assert caplog.text == ""
