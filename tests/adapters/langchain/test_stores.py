"""Stores that embed in a background task, as the async Postgres and SQLite ones do."""

import pytest
from langchain.tools import ToolRuntime
from langchain_openai import OpenAIEmbeddings
from langgraph.store.base.batch import AsyncBatchedBaseStore
from langgraph.store.memory import InMemoryStore

from tests.adapters.langchain.helpers import INPUT, SECRET, Local, agent_on, calling, extras


class QueuedStore(AsyncBatchedBaseStore):
    def __init__(self, embeddings):
        super().__init__()
        self.memory = InMemoryStore(index={"embed": embeddings, "dims": 3, "fields": ["text"]})

    async def abatch(self, ops):
        return await self.memory.abatch(ops)


def remember(runtime: ToolRuntime) -> str:
    """Keep a note, and find it again."""
    runtime.store.put(("notes",), "one", {"text": SECRET})
    return runtime.store.search(("notes",), query=SECRET)[0].key


async def aremember(runtime: ToolRuntime) -> str:
    """Keep a note, and find it again."""
    await runtime.store.aput(("notes",), "one", {"text": SECRET})
    return (await runtime.store.asearch(("notes",), query=SECRET))[0].key


@pytest.mark.parametrize("tool", [remember, aremember])
async def test_a_queued_stores_embeddings_are_judged(guardian, provider, tool):
    guardian.on("modelCallRequest", when=lambda step: SECRET in str(step.payload)).redact(SECRET)
    store = QueuedStore(
        OpenAIEmbeddings(base_url=provider.base_url, api_key="key", check_embedding_ctx_length=False)
    )
    model = Local.saying(calling(tool.__name__), "Done.")
    state = await agent_on(model, guardian.guard(send_content=True), [tool], store=store).ainvoke(INPUT)
    assert state["messages"][2].text == "one"
    assert extras(guardian, "purpose") == ["main", "tool", "tool", "main"]
    assert [SECRET in request.text for request in provider.requests] == [False, False]

    await store.aput(("notes",), "two", {"text": SECRET})
    assert SECRET in provider.requests[2].text
