"""The part `tools` of `benchmarks.brain`: the 1.7B model calls a tool through OpenAI's SDK, and uses its result."""

import json

import openai

from benchmarks.brain_servers import local_brain
from benchmarks.brain_speed import report
from tests.support.models import large_chat_model
from tests.support.panel import NO_GAME


def _tool(name, description, parameter):
    parameters = {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


TOOLS = [
    _tool("count_item", "Count how many of an item are in the inventory.", "item"),
    _tool("get_health", "Get the health points of a player.", "player"),
]
CASES = [  # a question, the tool and argument that it needs, and the tool's result
    ("How much cobblestone is in the inventory?", "count_item", "cobblestone", 37),
    ("What is the health of the player Alex?", "get_health", "alex", 13),
    ("Do I have enough coal? Count it.", "count_item", "coal", 52),
]


def _reply(client, messages, stream):
    request = {"model": "main", "messages": messages, "tools": TOOLS, "temperature": 0, "max_tokens": 60}
    if not stream:
        return client.chat.completions.create(**request).choices[0].message
    with client.chat.completions.stream(**request) as events:
        return events.get_final_completion().choices[0].message


def _succeeds(client, stream, question, name, argument, result):
    messages = [{"role": "user", "content": question}]
    first = _reply(client, messages, stream)
    calls = [(call.function.name, call.function.arguments) for call in first.tool_calls or ()]
    print(f"       {question} -> {calls or first.content!r}", flush=True)
    if len(calls) != 1 or calls[0][0] != name or argument not in calls[0][1].lower():
        return False
    messages += [first, {"role": "tool", "tool_call_id": first.tool_calls[0].id, "content": json.dumps(result)}]
    second = _reply(client, messages, stream)
    print(f"       {result} -> {second.content!r}", flush=True)
    return not second.tool_calls and str(result) in second.content


def tools(_, folder):
    with (
        local_brain(f"{folder}/tools", NO_GAME, large_chat_model()) as panel,
        openai.OpenAI(base_url=f"{panel.url}/v1", api_key="none", max_retries=0) as client,
    ):
        for stream in (False, True):
            count = sum(_succeeds(client, stream, *case) for case in CASES)
            report(
                f"A tool is called and its result used, {'streamed' if stream else 'whole'}", count, "times", least=3
            )
