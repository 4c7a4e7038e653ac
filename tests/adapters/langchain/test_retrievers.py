"""Retrievers fire knowledgeRetrieval by themselves."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import create_retriever_tool
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI

from acs_harness import Denied, Guard, ModelRoute
from acs_harness_langchain import ACSMiddleware
from tests.support.provider import ToolCall

KEPT = Document("The fee is secret.", metadata={"page": 3})
POLICY = """
version: 2
rules:
  - {id: contracts, hook: knowledgeRetrieval, when: 'source.name == "contracts"', label: customer}
  - {id: move, when: '"customer" in session.labels', reroute: {route: inhouse}}
"""


class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [KEPT]


class Overriding(Shelf):
    def invoke(self, input, config=None, **kwargs):
        return [*super().invoke(input, config, **kwargs), Document("Another secret.")]


async def first_of(stream):
    (item,) = [item async for item in stream]
    return item


WAYS = {
    "invoke": lambda retriever: retriever.invoke("fee"),
    "ainvoke": lambda retriever: asyncio.run(retriever.ainvoke(input="fee")),
    "batch": lambda retriever: retriever.batch(["fee"])[0],
    "astream": lambda retriever: asyncio.run(first_of(retriever.astream("fee"))),
    "chain": lambda retriever: (retriever.with_config(run_name="step") | list).invoke("fee"),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_redaction_reaches_the_caller_and_not_the_store(guardian, way):
    guardian.on("knowledgeRetrieval").redact("secret")
    with guardian.guard().scope():
        (found,) = WAYS[way](Shelf(name="contracts"))
    assert (found.page_content, found.metadata) == ("The fee is [REDACTED].", {"page": 3})
    (step,) = guardian.received("knowledgeRetrieval")
    assert (step.payload["source"], step.payload["query"]) == ({"name": "contracts"}, {"value": "fee"})
    assert WAYS[way](Shelf())[0].page_content == "The fee is secret."


def test_an_override_is_judged_once_and_whole(guardian):
    guardian.on("knowledgeRetrieval").redact("secret")
    with guardian.guard().scope():
        assert "secret" not in str(Overriding().invoke("fee"))
    assert [step.payload["source"]["name"] for step in guardian.received("knowledgeRetrieval")] == [
        "Overriding"
    ]


def test_a_deny_keeps_the_documents_from_the_caller(guardian):
    guardian.on("knowledgeRetrieval").deny()
    with pytest.raises(Denied), guardian.guard().scope():
        pytest.fail(str(Shelf().invoke("fee")))


def test_an_agent_that_has_read_a_labelled_source_goes_in_house(tmp_path, provider, inhouse):
    (policy := tmp_path / "policy.yaml").write_text(POLICY)
    guard = Guard(policy_file=policy, routes={"inhouse": ModelRoute(inhouse.base_url, "key")})
    store = InMemoryVectorStore.from_documents([KEPT], DeterministicFakeEmbedding(size=4))
    tool = create_retriever_tool(store.as_retriever(name="contracts"), "search", "Finds contracts.")
    provider.reply(tool_calls=[ToolCall("search", {"query": "fee"})])
    model = ChatOpenAI(model="gpt-4.1-mini", base_url=provider.base_url, api_key="key")
    create_agent(model, [tool], middleware=[ACSMiddleware(guard)]).invoke({"messages": "What is the fee?"})
    assert ["secret" in sent.text for sent in provider.requests] == [False]
    assert ["secret" in sent.text for sent in inhouse.requests] == [True]
