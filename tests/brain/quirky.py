"""Stand-ins that refuse as real providers do, in those providers' own words."""

import json
import re

from aiohttp import web

from tests.brain.provider import chunk, completion, streaming

DECISION = {"tool": "obtain", "item": "oak_log", "count": 3, "reason": "wood comes first"}


def refusing(message, **fields):
    return web.json_response({"error": {"message": message, "type": "invalid_request_error", **fields}}, status=400)


def kind(body):
    return body.get("response_format", {}).get("type")


def deepseek(body):
    if kind(body) == "json_schema":
        return refusing("This response_format type is unavailable now")
    if kind(body) == "json_object" and "json" not in json.dumps(body["messages"]).lower():
        return refusing(
            "Prompt must contain the word 'json' in some form to use 'response_format' of type 'json_object'."
        )
    return None


def groq(body):
    if kind(body) == "json_schema":
        return refusing("This model does not support response format `json_schema`.", param="response_format")
    return None


def anthropic(body):
    if kind(body) == "json_object":
        return refusing("response_format.type: Input should be 'json_schema'")
    schema = json.dumps(body.get("response_format"))
    prefix = "response_format.json_schema.schema: For"
    if '"minimum":' in schema:
        return refusing(f"{prefix} 'integer' type, properties maximum, minimum are not supported")
    if '"minItems":' in schema:
        return refusing(f"{prefix} 'array' type, 'minItems' values other than 0 or 1 are not supported")
    return None


def without_any_format(body):
    return refusing("Unrecognized request argument supplied: response_format") if kind(body) else None


def gpt5(body):
    if "max_tokens" in body:
        words = (
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        )
        return refusing(words, param="max_tokens", code="unsupported_parameter")
    if body.get("temperature", 1) != 1:
        words = f"Unsupported value: 'temperature' does not support {body['temperature']} with this model."
        return refusing(words, param="temperature", code="unsupported_value")
    return None


def gemini(body):
    if any("extra_content" not in call for message in body["messages"] for call in message.get("tool_calls", ())[:1]):
        return refusing("Function call is missing a thought_signature in functionCall parts.")
    return None


def thinking_deepseek(body):
    if any(message["role"] == "assistant" and not message.get("reasoning_content") for message in body["messages"]):
        return refusing("The `reasoning_content` in the thinking mode must be passed back to the API.")
    return None


def mistral(body):
    paths = [[key] for key in ("stream_options", "max_completion_tokens") if key in body]
    paths += [
        ["messages", number, message["role"], *within, key]
        for number, message in enumerate(body["messages"])
        for within, fields in [((), message), *((("tool_calls", 0), call) for call in message.get("tool_calls", ()))]
        for key in fields.keys() & {"reasoning_content", "reasoning_details", "extra_content"}
    ]
    if paths:
        detail = [
            {"type": "extra_forbidden", "loc": ["body", *at], "msg": "Extra inputs are not permitted"} for at in paths
        ]
        return web.json_response({"object": "error", "message": {"detail": detail}}, status=422)
    for message in body["messages"]:
        for call_id in filter(
            None, [message.get("tool_call_id"), *(call["id"] for call in message.get("tool_calls", ()))]
        ):
            if not re.fullmatch(r"[a-zA-Z0-9]{9}", call_id):
                words = f"Tool call id was {call_id} but must be a-z, A-Z, 0-9, with a length of 9."
                return web.json_response({"object": "error", "message": words, "code": "3280"}, status=400)
    return None


def provider_that(*rules, thinks=0, then="is empty", decides=DECISION):
    """Applies the refusals, thinks for so many tokens, and decides. With no format it talks around its JSON."""

    async def behave(request):
        body = await request.json()
        for rule in rules:
            if (refusal := rule(body)) is not None:
                return refusal
        text = json.dumps(decides) if kind(body) else f"Here it is:\n```json\n{json.dumps(decides)}\n```"
        limit = body.get("max_completion_tokens") or body.get("max_tokens") or 1 << 20
        thought, finish = min(thinks, limit), "stop"
        if thinks + 10 > limit:
            if then == "fails":
                return refusing("Could not finish the message because max_tokens or model output limit was reached.")
            text, finish = text[:9] if then == "is cut" else "", "length"
        written = len(text) // 4
        # Gemini has the thinking in the total alone.
        counted = written if then == "is cut" else written + thought
        usage = {"prompt_tokens": 50, "completion_tokens": counted, "total_tokens": 50 + written + thought}
        if body.get("stream"):
            return await streaming(chunk({"content": text}), {**chunk({}, finish), "usage": usage}, "[DONE]")(request)
        return web.json_response({**completion({"content": text}, finish), "usage": usage})

    return behave
