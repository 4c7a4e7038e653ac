"""What a thread pool runs beside its items: initializers and callbacks."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest

from acs_harness.adapter import current_run


def callers(guardian):
    requests = guardian.received("modelCallRequest")
    return [step.metadata.get("user_context", {}).get("user_id") for step in requests]


def test_a_futures_callback_is_judged_as_the_caller_who_added_it(guardian, model):
    added = threading.Event()
    with guardian.guard().scope(user="ada"), ThreadPoolExecutor(1) as pool:
        pool.submit(added.wait, 60).add_done_callback(lambda _: model.ask())
        added.set()
    assert callers(guardian) == ["ada"]


@pytest.mark.parametrize(("keyword", "work"), [("callback", int), ("error_callback", lambda: 1 / 0)])
def test_an_older_pools_callback_is_judged_as_the_caller_who_gave_it(guardian, model, keyword, work):
    seen = queue.SimpleQueue()
    with ThreadPool(1) as pool, guardian.guard().scope(user="ada"):
        pool.apply_async(work, **{keyword: lambda _: seen.put(current_run() and model.ask())})
        assert seen.get(timeout=60) == "Fine."
    assert callers(guardian) == ["ada"]


def test_an_initializer_is_detached_and_later_items_inherit_nothing(guardian, model):
    with ThreadPoolExecutor(1, initializer=model.ask) as pool:
        with guardian.guard().scope(user="ada"):
            pool.submit(int).result()
        assert pool.submit(current_run).result() is None
    assert callers(guardian) == [None]
