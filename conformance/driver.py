"""What a framework's driver implements. README.md explains how to write one."""

from __future__ import annotations

import base64
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

if TYPE_CHECKING:
    from acs_harness import Guard


class Feature(Enum):
    """What a framework may lack. Most are named after the `Spec` field that asks for them."""

    SYNC = auto()  # run_sync
    SYNC_STREAM = auto()  # stream_sync
    SEAM = auto()  # an adapter, which knows the main call and can gate it with the wire gate off
    AGENT_LOOP = auto()  # one run spans several model calls and the tools between them
    TOOL_HOOKS = auto()  # toolCallRequest and toolCallResult
    MESSAGE_HOOKS = auto()  # userMessage and agentResponse
    HISTORY = auto()  # the framework stores a session's messages
    UNNAMED_RUNS = auto()  # a run can do without a session name, so its session ends with it
    USER = auto()
    EXTRA_BODY = auto()
    OUTPUT_TYPE = auto()
    LOCAL_MODEL = auto()
    OVER_LITELLM = auto()
    NOT_CHAT = auto()
    FALLBACK = auto()
    FORGIVING = auto()
    COMPACTION = auto()
    EMBEDDER = auto()
    JUDGE = auto()
    SUBAGENT = auto()
    MCP_SERVER = auto()
    TOOL_TIMEOUT = auto()
    FORCED_ARGUMENTS = auto()
    TOOL_TEXT_IN_INSTRUCTIONS = auto()
    PAUSES = auto()  # `saved`, `Resume` and `pauses`


@dataclass(frozen=True)
class Model:
    """A model on a loopback server that speaks every provider's format."""

    name: str
    url: str  # for Gemini and Anthropic clients
    api_key: str

    @property
    def base_url(self) -> str:
        """For OpenAI clients."""
        return f"{self.url}/v1"


@dataclass
class LocalModel:
    """A model that lives in the process. Wrap `answer` in a subclass of the framework's model class."""

    name: str
    text: str
    calls: list[tuple[str, int | None]] = field(default_factory=list)

    def answer(self, prompt: str, max_tokens: int | None) -> str:
        """`prompt` is all the text that the model class was given, joined in any way."""
        self.calls.append((prompt, max_tokens))
        return self.text


@dataclass(frozen=True, kw_only=True)
class Spec:
    """An agent, in no framework's words. A scenario sets few fields at a time."""

    # Given to the adapter's one line. None leaves the line out.
    guard: Guard | None
    # On the framework's stock client.
    model: Model
    instructions: str = "Be brief."
    # Annotated and documented functions. An `async def` comes up only in the async modes.
    tools: Sequence[Callable[..., Any]] = ()
    max_tokens: int | None = None
    # The SDK's own retries and request timeout. Keep any backoff short.
    retries: int = 0
    timeout: float | None = None
    # The framework's own thread or session id. Runs of one driver then share their history.
    session: str | None = None
    # The framework's own field for the user.
    user: str | None = None
    # Merged into the request body by the SDK. It is already in the format that `api` names.
    extra_body: Mapping[str, Any] | None = None
    # A PNG that goes with each prompt of `run` and `stream`.
    image: bytes | None = None
    # A pydantic model, asked for as native JSON output rather than through a tool.
    output_type: type[Any] | None = None
    # Used in place of `model`.
    local_model: LocalModel | None = None
    # Reach `model` through the framework's LiteLLM model class.
    over_litellm: bool = False
    # Reach `model` with the framework's most usual client that does not speak Chat Completions.
    not_chat: bool = False
    # The framework's own fallback, tried when `model` fails in any way.
    fallback: Model | None = None
    # The framework's retry and error hooks, set to retry any failure and then make an answer of it.
    forgiving: bool = False
    # The framework's own compaction, on this model, set to begin by a session's third run.
    compaction: Model | None = None
    # Embed with the framework's client: in a tool `search(query: str)`, or once a run if it has no tools.
    embedder: Model | None = None
    # A judge or guardrail agent on this model, which the framework calls in each run.
    judge: Model | None = None
    # Another agent, offered as a tool named `delegate`. It has a `guard` of its own, or None.
    subagent: Spec | None = None
    # The command line of a stdio MCP server. Offer its tools under their own names.
    mcp_server: Sequence[str] | None = None
    # The framework's own time limit for each tool.
    tool_timeout: float | None = None
    # Another middleware, placed where it would run after ours, that sets these arguments on each tool call.
    forced_arguments: Mapping[str, Any] | None = None
    # Keep each tool's result in the framework's state, and template it into the instructions.
    tool_text_in_instructions: bool = False
    # Set up the agent so that a run can pause. Keep here, and nowhere else, what an application would store
    # to resume it: another driver with the same `saved` must be able to.
    saved: dict[str, Any] | None = None


class Resume(NamedTuple):
    """Given in place of a prompt: resume the paused run, with this answer to each of its pauses."""

    approve: bool


class Seen(NamedTuple):
    """Something that the caller was handed."""

    text: str  # the answer's text, or the part of it that this item adds; else ""
    raw: Any = None  # the framework's own object, which is searched for text that must not leak


def data_url(image: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(image).decode()}"


def chat_content(prompt: str, image: bytes | None) -> Any:
    """A user message's content, as Chat Completions takes it."""
    if image is None:
        return prompt
    return [{"type": "text", "text": prompt}, {"type": "image_url", "image_url": {"url": data_url(image)}}]


class BaseDriver(ABC):
    """One agent built from one `Spec`. Let every exception through, as the framework raises it."""

    # The format that the stock client speaks.
    api: ClassVar[Literal["chat", "responses", "gemini"]]
    # Each feature that the framework does not have, and why. The matrix prints the reason.
    lacks: ClassVar[Mapping[Feature, str]] = {}
    # The argument of the `delegate` tool.
    subagent_argument: ClassVar[str] = "input"
    # What the judge's model must answer for the run to go on and end.
    judge_answer: ClassVar[str] = "Approved."
    # False if the framework itself takes `model` out of `extra_body`.
    extra_body_sets_model: ClassVar[bool] = True

    def __init__(self, spec: Spec) -> None:
        """Build the agent here, or at first use. No event loop is running yet."""
        self.spec = spec

    @abstractmethod
    async def run(self, prompt: str) -> Seen:
        """One turn. With `output_type`, the text is the parsed object's `model_dump_json()`."""

    @abstractmethod
    def stream(self, prompt: str) -> AsyncIterator[Seen]:
        """One turn, as an async generator of every item that the framework streams, as it comes.

        With `output_type`, only a last item has text: the parsed object's `model_dump_json()`.
        When this generator is closed, close the framework's stream as its documentation says to.
        """

    def run_sync(self, prompt: str) -> Seen:
        raise NotImplementedError("Write run_sync, or list Feature.SYNC in `lacks`")

    def stream_sync(self, prompt: str) -> Iterator[Seen]:
        raise NotImplementedError("Write stream_sync, or list Feature.SYNC_STREAM in `lacks`")

    async def history(self) -> Sequence[Any]:
        """The stored messages of `spec.session`, as the framework's own objects."""
        raise NotImplementedError("Write history, or list Feature.HISTORY in `lacks`")

    async def pauses(self) -> Sequence[Mapping[str, Any]]:
        """What the framework's pauses carry, if the last run ended paused: `approval_id` and `question`."""
        raise NotImplementedError("Write pauses, or list Feature.PAUSES in `lacks`")

    async def aclose(self) -> None:  # noqa: B027
        """Release clients and undo anything process-wide."""
