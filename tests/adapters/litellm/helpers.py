import inspect

import litellm

from conformance.outcome import all_text

SECRET = "zq4111secret"
MESSAGES = [{"role": "user", "content": "What is new?"}]
_PATHS = {"openai": "/v1", "anthropic": "", "gemini": "/v1beta", "mistral": "/v1"}


def on(server, model="openai/main-model"):
    """The arguments for a model on a loopback provider."""
    path = _PATHS.get(model.partition("/")[0], "/v1")
    return {"model": model, "api_base": server.url + path, "api_key": "key"}


def router_of(retries=2, **groups):
    deployments = [
        {"model_name": name, "litellm_params": {"max_retries": 0, **params}}
        for name, members in groups.items()
        for params in members
    ]
    names = list(groups)
    return litellm.Router(
        deployments, num_retries=retries, fallbacks=[{names[0]: names[1:]}], allowed_fails=0
    )


async def shown(result, into=None):
    """All the text that a caller can reach, from an answer or a stream of either kind."""
    is_async = inspect.isawaitable(result)
    result = await result if is_async else result
    texts = [] if into is None else into
    if is_async and hasattr(result, "__aiter__"):
        async for item in result:
            texts.append(all_text(item))
    elif hasattr(result, "__next__"):
        texts.extend(all_text(item) for item in result)
    else:
        texts.append(all_text(result))
    return "\n".join(texts)


def facts(guardian, name):
    return [step.payload["x_harness"].get(name) for step in guardian.received("modelCallRequest")]


def models(guardian):
    return [step.payload["model"].get("name") for step in guardian.received("modelCallRequest")]
