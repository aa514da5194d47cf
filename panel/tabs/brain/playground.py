"""The Brain tab's playground: one question, through the same path as a bot's."""

import asyncio
import base64
import contextlib
import io
import json
import math
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

import gradio as gr
from PIL import Image

from brain.errors import BrainError
from brain.protocol.bodies import Json
from brain.protocol.turn import Turn, whole_characters
from brain.sender import Sender
from brain.settings import MAIN
from panel.access.identity import OPERATOR
from panel.callers import Role, open_to
from panel.deck import Deck
from panel.tabs.brain.attention import AttentionView
from panel.tabs.page import QUIET, Page
from panel.tabs.render import render

_ALTERNATIVES = 5
_IMAGE_SIDE = 1280
_REDRAW_SECONDS = 0.15
_MAX_TEXT = 200_000
_TOOLS_EXAMPLE = '[{"name": "dig", "parameters": {"type": "object", "properties": {"blocks": {"type": "integer"}}}}]'


@dataclass(frozen=True)
class Token:
    text: str
    probability: float
    alternatives: tuple["Token", ...] = ()

    @classmethod
    def read(cls, entry: Json) -> "Token":
        logprob = entry.get("logprob")
        probability = math.exp(min(0, logprob)) if isinstance(logprob, int | float) else 0
        alternatives = tuple(map(cls.read, entry.get("top_logprobs") or ()))
        return cls(_bytes_of(entry).decode(errors="backslashreplace"), probability, alternatives)


def _bytes_of(entry: Json) -> bytes:
    try:
        return bytes(list(entry["bytes"]))
    except (KeyError, TypeError, ValueError):
        return str(entry.get("token", "")).encode(errors="replace")


def read_tokens(logprobs: list[Json]) -> list[Token]:
    """Tokens that hold parts of one character become one, with the chance of all and the alternatives of the first."""
    tokens: list[Token] = []
    parts: list[Token] = []
    for entry, text in zip(logprobs, whole_characters(map(_bytes_of, logprobs)), strict=True):
        parts.append(Token.read(entry))
        if text:
            tokens.append(Token(text, math.prod(part.probability for part in parts), parts[0].alternatives))
            parts = []
    return tokens


@dataclass
class Reply:
    turn: Turn = field(default_factory=Turn)
    model: str = ""
    usage: Json | None = None
    error: str | None = None
    seconds: float | None = None  # set once it has ended
    stopped: bool = False
    attention_key: str | None = None

    def render(self) -> str:
        return render("brain_answer.html", answer=self, turn=self.turn, tokens=read_tokens(self.turn.logprobs))


def build(deck: Deck, page: Page) -> None:
    page.board(value='<h2 class="deck-heading">Playground</h2>')
    with gr.Row():
        with gr.Column(scale=2):
            model = gr.Dropdown(
                [MAIN],
                value=MAIN,
                label="Model",
                info="Pick one, or type any name that your endpoint knows.",
                allow_custom_value=True,
                interactive=True,
            )
            prompt = gr.Textbox(
                label="Prompt", placeholder="Ask the brain something", max_length=_MAX_TEXT, max_lines=12
            )
            probabilities = gr.Checkbox(label="Colour each token by its probability")
            with gr.Accordion("System prompt, tools, image and sampling", open=False):
                system = gr.Textbox(label="System prompt", lines=2, max_length=_MAX_TEXT)
                tools = gr.Textbox(label="Tools, as JSON", placeholder=_TOOLS_EXAMPLE, lines=2, max_length=_MAX_TEXT)
                image = gr.Image(label="Image", type="pil", sources=["upload", "clipboard"], height=180)
                temperature = gr.Slider(0, 2, 0.7, step=0.05, label="Temperature")
                limit = gr.Slider(1, 4096, 512, step=1, label="Most tokens")
            with gr.Row():
                send = gr.Button("Send", variant="primary")
                stop = gr.Button("Stop the answer")
        with gr.Column(scale=3):
            shown = page.board(value=render("brain_answer.html", answer=None))
            attended = page.board()

    attention = AttentionView(deck)
    writing: dict[str | None, asyncio.Task[None]] = {}  # by browser tab

    @open_to(Role.OPERATOR)
    async def ask(request: gr.Request, *values: Any) -> AsyncIterator[str]:
        answer, started = Reply(), time.monotonic()
        task = writing[request.session_hash] = asyncio.create_task(_write(deck, attention, answer, values))
        try:
            while not task.done():
                yield answer.render()
                await asyncio.wait([task], timeout=_REDRAW_SECONDS)
        finally:
            task.cancel()
            writing.pop(request.session_hash, None)
        answer.stopped, answer.seconds = task.cancelled(), time.monotonic() - started
        if not answer.stopped:
            task.result()
        yield await asyncio.to_thread(answer.render)

    @open_to(Role.OPERATOR)
    async def interrupt(request: gr.Request) -> None:
        if task := writing.get(request.session_hash):
            task.cancel()

    inputs = [model, prompt, system, tools, image, temperature, limit, probabilities]
    gr.on([send.click, prompt.submit], ask, inputs, [shown], concurrency_limit=8, **{**QUIET, "queue": True})
    stop.click(interrupt, **QUIET)
    page.on([send.click, prompt.submit], lambda: "", outputs=[attended], role=Role.OPERATOR)
    page.on(shown.click, attention.show, outputs=[attended], role=Role.OPERATOR, with_click=True, progress=True)
    page.on(attended.click, attention.show, outputs=[attended], role=Role.OPERATOR, with_click=True)
    page.live(lambda: gr.update(choices=deck.brain.table.chat_names() or [MAIN]), [model], role=Role.OPERATOR)


async def _write(deck: Deck, attention: AttentionView, answer: Reply, values: tuple[Any, ...]) -> None:
    turn = answer.turn
    try:
        request = await asyncio.to_thread(_request, *values)
        async with contextlib.aclosing(deck.brain.serve(Sender(OPERATOR)).chat(request)) as chunks:
            async for chunk in chunks:
                answer.model, answer.usage = chunk["model"], chunk.get("usage")
                for choice in chunk["choices"]:
                    turn.add(choice)
        # Reasoning and calls have lost their markup, so only the tokens say what the model wrote for those.
        spelt = "".join(token.text for token in read_tokens(turn.logprobs))
        if written := spelt if turn.reasoning or turn.calls else turn.content:
            answer.attention_key = attention.offer(request, written)
    except BrainError as error:
        answer.error = error.message


def _request(
    model: str,
    prompt: str | None,
    system: str | None,
    tools: str | None,
    image: Image.Image | None,
    temperature: float,
    limit: float,
    probabilities: bool,
) -> Json:
    if not (prompt or "").strip():
        raise BrainError(400, "Type a prompt first.")
    content = [{"type": "text", "text": prompt}, _image_part(image)] if image else prompt
    instructions = [{"role": "system", "content": system}] if system else []
    return {
        "model": model,
        "messages": [*instructions, {"role": "user", "content": content}],
        "tools": _tools(tools) if tools and tools.strip() else None,
        "temperature": temperature,
        "max_tokens": int(limit),
        "stream": True,
        "stream_options": {"include_usage": True},
        **({"logprobs": True, "top_logprobs": _ALTERNATIVES} if probabilities else {}),
    }


def _tools(text: str) -> list[Any]:
    """Takes one tool or a list, with or without OpenAI's wrapper around each function."""
    try:
        given = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BrainError(400, f"The tools are not valid JSON: {error}.") from None
    tools = given if isinstance(given, list) else [given]
    return [
        tool if isinstance(tool, dict) and "function" in tool else {"type": "function", "function": tool}
        for tool in tools
    ]


def _image_part(image: Image.Image) -> Json:
    image.thumbnail((_IMAGE_SIDE, _IMAGE_SIDE))
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=90)
    return {
        "type": "image_url",
        "image_url": {"url": "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()},
    }
