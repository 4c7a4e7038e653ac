"""Steps that no rule can act on travel with the next step that waits."""

import asyncio
import json
import threading
from contextlib import suppress

import httpx
import pytest
import uvicorn
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from starlette.responses import JSONResponse

from acs_harness import Denied, Guard
from acs_harness.emitter import step_queue
from acs_harness_guardian.keys.keyring import Keyring
from acs_harness_guardian.policy import load_policy
from acs_harness_guardian.server.app import create_app
from acs_harness_langchain import ACSMiddleware
from tests.guardian.client import KEY_ID, SECRET
from tests.guardian.processes import free_port, wait_until
from tests.support.provider import Answer, ToolCall

ON_REQUESTS = "- {id: cap, max_tokens: 100}"
PROMPT = {"messages": [{"role": "user", "content": "Where is order 17?"}]}


class Front:
    """The real server, behind something that notes the hooks in each post."""

    def __init__(self, policy):
        self.app = create_app(str(policy), Keyring({KEY_ID: SECRET}))
        self.posts, self.answer, self.batch_delay = [], None, 0
        self.port = free_port()
        self.server = uvicorn.Server(uvicorn.Config(self, port=self.port, lifespan="off", log_level="error"))
        self.thread = threading.Thread(target=self.server.run)
        self.thread.start()
        wait_until(lambda: self.server.started)

    async def __call__(self, scope, receive, send):
        body, more = b"", True
        while more:
            message = await receive()
            body, more = body + message["body"], message["more_body"]
        sent = json.loads(body)
        if self.answer and (response := self.answer(sent)):
            return await response(scope, receive, send)
        if isinstance(sent, list):
            await asyncio.sleep(self.batch_delay)
        self.posts.append(
            [each["method"].split("/")[1] for each in (sent if isinstance(sent, list) else [sent])]
        )

        async def again():
            return {"type": "http.request", "body": body}

        return await self.app(scope, again, send)

    def use(self, policy):
        self.app.routes[0].app._service.engine.use(load_policy(policy))

    @property
    def hooks(self):
        return [hook for post in self.posts for hook in post]

    def guard(self, **settings):
        return Guard(url=f"http://127.0.0.1:{self.port}/acs", secret=SECRET, key_id=KEY_ID, **settings)


@pytest.fixture
def front_for(write_policy, cleanup, monkeypatch):
    # A busy machine must not make a run look idle.
    monkeypatch.setattr(step_queue, "IDLE_SECONDS", 5)

    def start(rules=ON_REQUESTS):
        front = Front(write_policy(rules))
        cleanup.callback(front.thread.join)
        cleanup.callback(setattr, front.server, "should_exit", True)
        return front

    return start


class Agent:
    """A LangChain agent whose model calls a tool, `calls` times at once, and then answers."""

    def __init__(self, guard, provider, *, calls=1, on_request=None, in_tool=None):
        self.ran = []

        def lookup(order: int) -> str:
            """Look up an order."""
            self.ran.append(order)
            return (in_tool and in_tool()) or "It has shipped."

        def answer(request):
            if on_request:
                on_request(len(provider.requests))
            if request.json["messages"][-1]["role"] == "tool":
                return Answer("On its way.")
            return Answer(tool_calls=[ToolCall("lookup", {"order": order}) for order in range(calls)])

        provider.reply(answer, times=None)
        model = ChatOpenAI(model="m", base_url=f"{provider.url}/v1", api_key="k", max_retries=0)
        self.graph = create_agent(model, [lookup], middleware=[ACSMiddleware(guard)])

    def run(self, mode="sync", **config):
        config = {"configurable": config}
        done = (
            asyncio.run(self.graph.ainvoke(PROMPT, config))
            if mode == "async"
            else self.graph.invoke(PROMPT, config)
        )
        return done["messages"][-1].content


def chat(provider):
    request = {"model": "m", "messages": PROMPT["messages"]}
    return httpx.post(f"{provider.url}/v1/chat/completions", json=request, verify=False).status_code


each_mode = pytest.mark.parametrize("mode", ["sync", "async"])


@each_mode
@pytest.mark.parametrize("session", [{}, {"thread_id": "chat"}])
def test_a_run_with_one_tool_takes_five_posts(front_for, provider, tmp_path, mode, session):
    front, verdicts, audit = front_for(), [], tmp_path / "audit.jsonl"
    agent = Agent(front.guard(on_verdict=verdicts.append, audit_file=audit), provider)
    assert agent.run(mode, **session) == "On its way."
    assert front.posts == [
        ["hello"],
        ["sessionStart", "turnStart", "userMessage", "modelCallRequest"],
        ["modelCallResult", "toolCallRequest"],
        ["toolCallResult", "modelCallRequest"],
        ["modelCallResult", "agentResponse", "turnEnd", *([] if session else ["sessionEnd"])],
    ]
    lines = [json.loads(line)["method"] for line in audit.read_text().splitlines()]
    assert lines == [verdict.method for verdict in verdicts] == [f"steps/{hook}" for hook in front.hooks[1:]]
    assert [request.max_tokens for request in provider.requests] == [100, 100]


def test_a_later_turn_starts_by_asking(front_for, provider, write_policy):
    front = front_for()
    agent = Agent(front.guard(), provider)
    agent.run(thread_id="chat")
    front.use(write_policy("- {id: late, hook: userMessage, deny: No.}"))
    front.posts.clear()
    with pytest.raises(Denied):
        agent.run(thread_id="chat")
    assert front.posts == [["turnStart"], ["userMessage"], ["turnEnd"]]


@pytest.mark.parametrize(
    ("more", "waits"), [("", True), (", watch: true", False), (", when: 'agent == \"other\"'", False)]
)
def test_a_step_waits_if_a_rule_can_act_on_it(front_for, provider, more, waits):
    front = front_for(f"- {{id: r, hook: toolCallResult, redact: shipped{more}}}")
    Agent(front.guard(), provider).run()
    assert (["toolCallResult"] in front.posts) is waits
    assert ("shipped" in provider.requests[1].text) is not waits


@each_mode
@pytest.mark.parametrize("action", ["deny: No.", "redact: shipped"])
def test_a_changed_policy_stops_the_request_that_a_queued_step_travels_with(
    front_for, provider, write_policy, tmp_path, mode, action
):
    front, verdicts = front_for(), []
    stricter = write_policy(f"- {{id: late, hook: toolCallResult, {action}}}")
    agent = Agent(front.guard(on_verdict=verdicts.append), provider, in_tool=lambda: front.use(stricter))
    with pytest.raises(Denied) as refused:
        agent.run(mode)
    assert len(provider.requests) == 1 and ["toolCallResult", "modelCallRequest"] in front.posts
    cause, stopped = (verdict for verdict in verdicts if verdict.blocked)
    assert (cause.request_id, list(cause.rule_ids)) == (refused.value.request_id, ["late"])
    assert (stopped.method, list(stopped.reason_codes)) == (
        "steps/modelCallRequest",
        ["earlier_step_refused"],
    )
    # The Guardian is told that the request never left, and the turn still ends.
    assert front.hooks[-3:] == ["modelCallResult", "turnEnd", "sessionEnd"]


@each_mode
def test_no_parallel_tool_runs_ahead_of_the_answer_that_asked_for_it(front_for, provider, write_policy, mode):
    front, stricter = front_for(), write_policy("- {id: late, hook: modelCallResult, deny: No.}")
    # A slow batch gives the other tool calls time to overtake it.
    front.batch_delay = 0.3
    agent = Agent(front.guard(), provider, calls=6, on_request=lambda _: front.use(stricter))
    with pytest.raises(Denied):
        agent.run(mode)
    assert agent.ran == [] and len(provider.requests) == 1


@each_mode
def test_a_refusal_in_the_last_batch_ends_the_run(front_for, provider, write_policy, mode):
    front, stricter = front_for(), write_policy("- {id: late, hook: agentResponse, deny: No.}")
    agent = Agent(front.guard(), provider, on_request=lambda count: count == 2 and front.use(stricter))
    with pytest.raises(Denied) as refused:
        agent.run(mode)
    assert refused.value.method == "steps/agentResponse"


def test_a_run_inside_a_scope_is_settled_before_it_returns(front_for, provider):
    front = front_for()
    guard = front.guard()
    with guard.scope(user="ada"):
        Agent(guard, provider).run()
        assert "agentResponse" in front.hooks


def test_nothing_stays_queued_while_a_run_is_idle(front_for, provider, monkeypatch):
    front = front_for()
    monkeypatch.setattr(step_queue, "IDLE_SECONDS", 0.05)
    with front.guard().scope():
        assert chat(provider) == 200
        wait_until(lambda: "modelCallResult" in front.hooks, 20)


def test_ending_a_session_sends_its_queue_first(front_for, provider):
    front = front_for()
    guard = front.guard()
    with guard.scope(session="chat"):
        chat(provider)
        guard.end_session("chat")
    assert ["modelCallResult", "sessionEnd"] in front.posts


def test_a_server_that_takes_no_batches_gets_the_steps_one_by_one(front_for, provider):
    front = front_for()
    refusal = {"jsonrpc": "2.0", "id": None, "error": {"code": -32600, "message": "No batches"}}
    front.answer = lambda sent: isinstance(sent, list) and JSONResponse(refusal)
    assert Agent(front.guard(), provider).run() == "On its way."
    assert len(front.posts) == len(front.hooks) == 13


@pytest.mark.parametrize(("posture", "sent"), [("deny", 0), ("proceed", 1)])
def test_a_lost_batch_follows_the_posture_and_a_scope_outlasts_it(front_for, provider, posture, sent):
    front, verdicts = front_for(), []
    front.answer = lambda sent: isinstance(sent, list) and JSONResponse("down", 503)
    with front.guard(on_failure=posture, on_verdict=verdicts.append).scope():
        with suppress(Denied):
            chat(provider)
        assert len(provider.requests) == sent
        assert [verdict.failure for verdict in verdicts[:3]] == ["guardian_error"] * 3
        front.answer = None
        assert chat(provider) == 200


def test_a_reply_in_a_batch_must_be_signed(front_for, provider):
    front = front_for()

    def forged(sent):
        if isinstance(sent, list):
            results = [{"decision": "allow", "request_id": each["params"]["request_id"]} for each in sent]
            return JSONResponse(
                [{"jsonrpc": "2.0", "id": e["id"], "result": r} for e, r in zip(sent, results, strict=True)]
            )
        return None

    front.answer = forged
    with pytest.raises(Denied) as refused:
        Agent(front.guard(on_failure="proceed"), provider).run()
    assert refused.value.failure == "signature_invalid" and not provider.requests


def test_a_large_step_waits_for_its_own_verdict(front_for, provider):
    front = front_for()
    Agent(front.guard(), provider, in_tool=lambda: "x " * 300_000).run()
    assert ["toolCallResult"] in front.posts
