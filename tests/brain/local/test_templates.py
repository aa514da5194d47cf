"""These small templates have the rules of the real ones that they are named after."""

import pytest

from brain.local.templates import ChatTemplate

TOOLS = [{"type": "function", "function": {"name": "dig", "description": "Digs.", "parameters": {}}}]
LISTING = "{% if tools %}{{ tools | tojson }}{% endif %}"
CALLS = "{% for call in m.tool_calls %}(call {{ call.function.name }}){% endfor %}"
ONLY_FIRST = "{% if m.role == 'system' and not loop.first %}{{ raise_exception('only first') }}{% endif %}"
DROPS_LATER = "{% if m.role == 'system' and not loop.first %}{% continue %}{% endif %}"
NO_SYSTEM = "{% if m.role not in ('user', 'assistant') %}{{ raise_exception('role not supported') }}{% endif %}"
ONE_CALL = "{% if m.tool_calls | length > 1 %}{{ raise_exception('one call') }}{% endif %}"
SYSTEM_IF_USER_LAST = "{% if m.role == 'system' and messages[-1].role != 'user' %}{% continue %}{% endif %}"
ALTERNATE = (
    "{% for m in messages if m.role in ('user', 'assistant') and not m.tool_calls %}"
    "{% if (m.role == 'user') != loop.index is odd %}{{ raise_exception('must alternate') }}{% endif %}{% endfor %}"
)


def template(before=LISTING, rule="", calls=CALLS):
    return before + "{% for m in messages %}" + rule + "<{{ m.role }}>{{ m.content }}" + calls + "{% endfor %}"


TEMPLATES = {
    "Qwen3": template(),
    "Gemma 2": template(ALTERNATE, NO_SYSTEM, ""),
    "Qwen3.5": template(rule=ONLY_FIRST),
    "Mistral Nemo": template(LISTING + ALTERNATE, ONLY_FIRST + SYSTEM_IF_USER_LAST),
    "gpt-oss": template(rule=DROPS_LATER, calls=CALLS.replace("m.tool_calls", "(m.tool_calls or [])[:1]")),
    "Llama 3": template(rule=ONE_CALL),
    "LFM2.5": template("List of tools: " + LISTING, calls=""),
    "SmolLM3": template(LISTING.replace("tools", "xml_tools"), DROPS_LATER, ""),
}


def said(role, content):
    return {"role": role, "content": content}


def calls_and_results(*names):
    calls = [{"id": name * 9, "function": {"name": f"tool_{name}", "arguments": {"n": 1}}} for name in names]
    results = [{**said("tool", f"result_{name}"), "tool_call_id": name * 9} for name in names]
    return [{**said("assistant", ""), "tool_calls": calls}, *results]


def render(source, messages, tools=()):
    chat = ChatTemplate(source)
    return chat.render(*chat.fit(messages, list(tools)), opening=True)


CONVERSATIONS = {
    "player mode": [said("system", "PLAYER"), said("system", "RULES"), said("user", "ASK")],
    "a later system message": [
        said("user", "ONE"),
        said("assistant", "TWO"),
        said("system", "THREE"),
        said("user", "4"),
    ],
    "two user turns": [said("user", "ONE"), said("user", "TWO")],
    "the assistant begins": [said("system", "RULES"), said("assistant", "HELLO"), said("user", "ASK")],
    "results": [said("system", "RULES"), said("user", "ASK"), *calls_and_results("a", "b")],
    "a question after results": [said("user", "ASK"), *calls_and_results("a"), said("user", "MORE")],
}


@pytest.mark.parametrize("source", TEMPLATES.values(), ids=TEMPLATES)
def test_every_message_call_and_tool_reaches_the_prompt_in_order(source):
    for messages in CONVERSATIONS.values():
        text = render(source, messages, TOOLS)
        places = [text.index(message["content"]) for message in messages if message["content"]]
        assert places == sorted(places) and text.count("Digs.") == 1
        for call in (call for message in messages for call in message.get("tool_calls", ())):
            assert text.index(call["function"]["name"]) < text.index(f"result_{call['id'][0]}")


def test_a_template_that_takes_everything_gets_the_conversation_unchanged():
    for messages in CONVERSATIONS.values():
        assert ChatTemplate(TEMPLATES["Qwen3"]).fit(messages, TOOLS) == (messages, TOOLS)


def test_what_a_template_drops_is_written_in_its_familys_syntax():
    assert "<|tool_call_start|>[tool_a(n=1), tool_b(n=1)]" in render(TEMPLATES["LFM2.5"], CONVERSATIONS["results"])
    smol = template("{# You are a helpful AI assistant named SmolLM #}", calls="")
    assert '<tool_call>[{"name": "tool_name", ' in render(smol, [said("user", "Dig.")], TOOLS)
