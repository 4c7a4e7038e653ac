"""examples/litellm_proxy, as a real process."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[3]
SERVE = """
import json, os, sys
from tests.support.offline import go_offline
go_offline()
os.environ.update(json.loads(sys.argv[2]))
import litellm, uvicorn
from litellm.integrations.custom_logger import CustomLogger

class Reviewer(CustomLogger):
    async def async_post_call_success_hook(self, data, user_api_key_dict, response):
        if "Review this" in str(data.get("messages")):
            await litellm.acompletion("openai/reviewer", [{"role": "user", "content": "Is it fine?"}])

litellm.callbacks.append(Reviewer())
uvicorn.run("litellm.proxy.proxy_server:app", fd=int(sys.argv[1]), log_level="warning", loop="asyncio")
"""


@contextmanager
def proxy_client(provider, variables):
    """A client with Ada's key. Every model of the proxy is at `provider`."""
    settings = {
        "CONFIG_FILE_PATH": str(ROOT / "examples/litellm_proxy/config.yaml"),
        "LITELLM_MASTER_KEY": f"sk-{os.urandom(16).hex()}",
        "ADA_KEY": "sk-ada",
        "BOB_KEY": "sk-bob",
        "OPENAI_API_BASE": provider.base_url,
        "ANTHROPIC_API_BASE": provider.url,
        "DEEPGRAM_API_BASE": provider.base_url,
        "GEMINI_API_BASE": f"{provider.url}/v1beta",
        **{f"{name}_API_KEY": "provider-key" for name in ("OPENAI", "ANTHROPIC", "DEEPGRAM", "GEMINI")},
    } | variables
    # Requests wait in this socket's queue until the proxy is up, and fail at once if it exits.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        command = [sys.executable, "-c", SERVE, str(listener.fileno()), json.dumps(settings)]
        process = subprocess.Popen(command, cwd=ROOT, pass_fds=[listener.fileno()])
    try:
        headers = {"authorization": "Bearer sk-ada"}
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=170) as client:
            client.get("/health/liveliness").raise_for_status()
            yield client
    finally:
        process.kill()
        process.wait()


def sent_to(provider):
    """The proxy also lists the provider's models, in the background."""
    return [request for request in provider.requests if not request.path.endswith("/models")]
