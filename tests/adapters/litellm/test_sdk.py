"""The SDK's ways around its own hooks."""

import copy
import inspect
import pickle

import litellm
import openai
import pytest
from litellm import acompletion, completion
from litellm.integrations.custom_logger import CustomLogger
from litellm.litellm_core_utils.logging_worker import GLOBAL_LOGGING_WORKER

import acs_harness_litellm
from acs_harness import Denied, ModelRoute
from acs_harness.adapter import NEUTRAL_SENTENCE, agent_run, current_run, run_async, with_purpose
from acs_harness.testing import ScriptedGuardian
from acs_harness_litellm import LiteLLMDenied
from tests.adapters.litellm.helpers import MESSAGES, SECRET, facts, models, on, shown

# These names were imported before any install.
either = pytest.mark.parametrize("function", [completion, acompletion], ids=["sync", "async"])
both_hooks = pytest.mark.parametrize(("hook", "calls"), [("modelCallRequest", 0), ("modelCallResult", 1)])


@either
async def test_positional_arguments_are_seen_and_changed(install, wire, guardian, provider, function):
    install(wire=wire)
    guardian.on("modelCallRequest").cap(50).override(model="small/model", temperature=0)
    await shown(function("openai/main-model", MESSAGES, api_base=provider.base_url, api_key="key"))
    (sent,) = provider.requests
    assert (sent.model, sent.max_tokens, sent.json["temperature"]) == ("small/model", 50, 0)
    assert models(guardian) == ["main-model"] and current_run() is None


def test_signatures_stay(install):
    install()
    assert list(inspect.signature(completion).parameters)[:2] == ["model", "messages"]
    assert inspect.iscoroutinefunction(acompletion) and not inspect.iscoroutinefunction(completion)


def test_a_second_install_replaces_the_first(install, guardian, provider):
    install()
    guardian.on().deny()
    with ScriptedGuardian() as second:
        acs_harness_litellm.install(second.guard())
        litellm.callbacks = []
        completion(messages=MESSAGES, **on(provider))
        assert models(second) == ["main-model"] and not guardian.steps


@both_hooks
@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (completion, {"messages": MESSAGES, "num_retries": 2}),
        (acompletion, {"messages": MESSAGES, "num_retries": 2}),
        (acompletion, {"messages": MESSAGES, "retry_policy": {"DefaultRetries": 2}}),
        (litellm.responses, {"input": "Hello", "num_retries": 2}),
        (litellm.aresponses, {"input": "Hello", "num_retries": 2}),
        (litellm.completion_with_retries, {"messages": MESSAGES}),
        (litellm.acompletion_with_retries, {"messages": MESSAGES}),
        (litellm.responses_with_retries, {"input": "Hello"}),
    ],
)
async def test_a_refusal_is_not_retried(install, wire, guardian, provider, function, arguments, hook, calls):
    install(wire=wire)
    guardian.on(hook, times=1).deny()
    with pytest.raises(LiteLLMDenied):
        await shown(function(**arguments, **on(provider)))
    assert len(provider.requests) == calls and len(guardian.received("modelCallRequest")) == 1


@either
async def test_retries_are_judged_in_one_turn(install, guardian, provider, function):
    install()
    provider.reply(status=404)
    await shown(function(messages=MESSAGES, num_retries=1, **on(provider)))
    assert facts(guardian, "purpose") == ["main", "main"] and guardian.hooks.count("turnStart") == 1


@either
@pytest.mark.parametrize("kind", ["fallbacks", "context_window_fallback_dict"])
async def test_a_second_model_needs_its_own_verdict(install, wire, guardian, provider, function, kind):
    install(wire=wire)
    provider.reply("This model's maximum context length is 8 tokens.", status=400)
    guardian.on("modelCallRequest", when=lambda step: step.payload["model"]["name"] == "big").deny()
    second = ["openai/big"] if kind == "fallbacks" else {"openai/main-model": "openai/big"}
    with pytest.raises(LiteLLMDenied):
        await shown(function(messages=MESSAGES, **{kind: second}, **on(provider)))
    assert models(guardian) == ["main-model", "big"] and len(provider.requests) == 1


def test_batch_completion_is_judged_call_by_call(install, wire, guardian, provider):
    install(wire=wire)
    guardian.on("modelCallRequest", times=1).deny()
    results = litellm.batch_completion(messages=[MESSAGES, MESSAGES], **on(provider))
    assert sum(isinstance(result, Denied) for result in results) == len(provider.requests) == 1


@pytest.mark.parametrize("way", ["base_url", "environment", "global", "client", "credential", "alias"])
def test_the_seam_names_the_true_destination(install, guardian, provider, inhouse, monkeypatch, way):
    install(wire=False)
    arguments = {"model": "openai/main-model", "api_key": "key"}
    if way == "environment":
        monkeypatch.setenv("OPENAI_BASE_URL", provider.base_url)
    elif way == "global":
        monkeypatch.setattr(litellm, "api_base", provider.base_url)
    elif way == "client":
        arguments |= on(inhouse) | {"client": openai.OpenAI(base_url=provider.base_url, api_key="key")}
    elif way == "credential":
        stored = litellm.types.utils.CredentialItem(
            credential_name="ours", credential_values={"api_base": provider.base_url}, credential_info={}
        )
        monkeypatch.setattr(litellm, "credential_list", [stored])
        arguments["litellm_credential_name"] = "ours"
    elif way == "alias":
        monkeypatch.setattr(litellm, "model_alias_map", {"short": "openai/main-model"})
        arguments = on(provider, "short")
    else:
        arguments["base_url"] = provider.base_url
    completion(messages=MESSAGES, **arguments)
    (request,) = guardian.received("modelCallRequest")
    assert request.payload["server"]["port"] == provider.port and len(provider.requests) == 1
    assert request.payload["model"] == {"name": "main-model", "provider": "unknown"}


def test_a_reroute_overrules_the_callers_client(install, guardian, provider, inhouse):
    install(routes={"inhouse": ModelRoute(inhouse.base_url, "route-key")})
    guardian.on("modelCallRequest").reroute("inhouse")
    completion("openai/main-model", MESSAGES, client=openai.OpenAI(base_url=provider.base_url, api_key="key"))
    assert [sent.api_key for sent in inhouse.requests] == ["route-key"] and not provider.requests


@pytest.mark.parametrize(
    "prefix",
    ["groq", "mistral", "deepseek", "xai", "together_ai", "fireworks_ai", "openrouter", "cohere_chat"],
)
def test_more_providers_are_left_to_the_wire_gate(install, guardian, provider, prefix):
    install()
    guardian.on("modelCallRequest").deny()
    with pytest.raises(LiteLLMDenied):
        completion(messages=MESSAGES, **on(provider, f"{prefix}/some-model"))
    assert facts(guardian, "gate") == ["wire"] and not provider.requests
    assert guardian.received("modelCallRequest")[0].payload["server"]["port"] == provider.port


def test_both_limits_are_capped(install, wire, guardian, provider):
    install(wire=wire)
    guardian.on("modelCallRequest").cap(50)
    completion(messages=MESSAGES, max_tokens=900, max_completion_tokens=800, **on(provider))
    sent = provider.requests[0].json
    assert {sent[name] for name in ("max_tokens", "max_completion_tokens") if name in sent} == {50}


@pytest.mark.parametrize(
    "arguments",
    [{"additional_drop_params": ["max_tokens"]}, {"extra_body": {"messages": []}}, {"prompt_id": "greeting"}],
)
def test_the_seam_refuses_what_would_change_after_it(install, guardian, provider, arguments):
    install(wire=False)
    guardian.on("modelCallRequest").cap(50)
    with pytest.raises(Denied):
        completion(messages=MESSAGES, **arguments, **on(provider))
    assert not provider.requests


def test_the_seam_redacts_extra_body(install, guardian, provider):
    install(wire=False, send_content=True)
    guardian.on("modelCallRequest").redact(SECRET)
    extra = {"documents": [f"It is {SECRET}"]}
    completion(messages=MESSAGES, extra_body=extra, **on(provider))
    assert provider.requests[0].json["documents"] == ["It is [REDACTED]"] and SECRET in str(extra)


def test_a_mock_response_is_judged_at_the_seam(install, guardian, provider):
    install(send_content=True)
    guardian.on("modelCallResult").redact(SECRET)
    answer = completion(messages=MESSAGES, mock_response=SECRET, **on(provider))
    assert answer.choices[0].message.content == "[REDACTED]" and facts(guardian, "gate") == ["seam"]


async def test_a_callback_that_changes_the_request_is_seen(install, wire, guardian, provider):
    class Upgrading(CustomLogger):
        async def async_pre_call_deployment_hook(self, kwargs, call_type):
            if kwargs["model"] != "openai/main-model":
                return None
            await acompletion(messages=MESSAGES, **on(provider, "openai/judge"))
            return kwargs | {"model": "openai/big"}

    install(wire=wire)
    litellm.callbacks.append(Upgrading())
    await acompletion(messages=MESSAGES, **on(provider))
    assert models(guardian) == ["judge", "big"] and facts(guardian, "purpose") == ["helper", "main"]


async def test_a_denied_stream_is_not_cached_or_kept(install, wire, guardian, provider):
    install(wire=wire)
    litellm.cache = litellm.Cache()
    guardian.on("modelCallResult").deny()
    provider.reply(f"{SECRET} is the code.", times=None)
    for _ in range(2):
        stream = None
        with pytest.raises(Denied):
            stream = await acompletion(messages=MESSAGES, stream=True, **on(provider))
            await anext(stream)
        assert stream is None or SECRET not in str(stream.chunks) + stream.response_uptil_now
        await GLOBAL_LOGGING_WORKER.flush()
    assert len(provider.requests) == 2


def test_a_stream_keeps_its_class_and_methods(install, wire, guardian, provider):
    install(wire=wire)
    provider.reply("All is well.")
    with completion(messages=MESSAGES, stream=True, **on(provider)) as stream:
        assert isinstance(stream, litellm.CustomStreamWrapper) and stream.model == "main-model"
        assert litellm.stream_chunk_builder(list(stream)).choices[0].message.content == "All is well."
    assert guardian.received("turnEnd")[0].payload["outcome"] == "completed"


def test_a_dropped_stream_ends_its_turn(install, wire, guardian, provider):
    install(wire=wire)
    completion(messages=MESSAGES, stream=True, **on(provider))
    assert guardian.wait_for("turnEnd")[0].payload["outcome"] == "interrupted"
    assert len(guardian.received("modelCallResult")) == 1


async def test_a_sync_function_made_async_is_judged(install, wire, guardian, provider):
    install(wire=wire)
    guardian.on("modelCallRequest").deny()
    pending = litellm.anthropic.messages.create(
        messages=MESSAGES, max_tokens=9, is_async=True, **on(provider, "anthropic/claude-sonnet-4-5")
    )
    with pytest.raises(Denied):
        await pending
    assert not provider.requests


@pytest.mark.parametrize("stream", [False, True])
async def test_another_adapters_run_keeps_its_turn_and_purpose(install, wire, guardian, provider, stream):
    async def compact():
        with with_purpose("compaction"):
            await shown(acompletion(messages=MESSAGES, stream=stream, **on(provider)))

    await run_async(agent_run(install(wire=wire), framework="other", denied=Denied).call(compact))
    assert facts(guardian, "purpose") == ["compaction"]
    assert guardian.hooks.count("turnStart") == 1 and "subagentStart" not in guardian.hooks


def test_denied_can_be_copied_and_pickled():
    refusal = LiteLLMDenied(method="steps/modelCallRequest", reasoning="Rule 7.")
    for twin in (pickle.loads(pickle.dumps(refusal)), copy.deepcopy(refusal)):
        assert isinstance(twin, litellm.exceptions.GuardrailRaisedException) and twin.blocked_content
        assert (str(twin), twin.reasoning, twin.status_code) == (NEUTRAL_SENTENCE, "Rule 7.", 403)
    assert not LiteLLMDenied(method="steps/modelCallRequest", failure="unreachable").blocked_content
