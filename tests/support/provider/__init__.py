"""A model provider on loopback that answers as scripted and records what it received."""

from tests.support.provider.script import PAUSE, Answer, Received, ToolCall, Usage
from tests.support.provider.server import Provider

__all__ = ["PAUSE", "Answer", "Provider", "Received", "ToolCall", "Usage"]
