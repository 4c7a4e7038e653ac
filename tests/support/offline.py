"""Keeps a test process on loopback, and clear of the developer's own settings."""

import ipaddress
import os
import socket
import sys

QUIET = {
    "ANONYMIZED_TELEMETRY": "False",
    "AWS_EC2_METADATA_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "1",
    "HAYSTACK_TELEMETRY_ENABLED": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "LITELLM_DISABLE_LATEST_RELEASE_CHECK": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "LITELLM_TELEMETRY_DISABLED": "True",
    "NO_GCE_CHECK": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}
_FOREIGN_PREFIXES = ("ACS_", "OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "AZURE_", "AWS_", "OTEL_")

# Libraries swallow the error that a blocked connection raises, so the attempts are kept as well.
attempts = []


def go_offline():
    """Call before any framework is imported: they read their settings at import."""
    for name in list(os.environ):
        if name.startswith(_FOREIGN_PREFIXES) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(QUIET)
    sys.addaudithook(_refuse_other_hosts)


def _refuse_other_hosts(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if not _is_loopback(host.decode() if isinstance(host, bytes) else host):
        attempts.append(host)
        raise socket.gaierror(socket.EAI_NONAME, f"tests may reach loopback only, not {host}")


def _is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in (None, "", "localhost")
