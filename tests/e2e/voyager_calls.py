"""The calls that Voyager makes through LangChain 0.0.244. Runs under openai 0.27, and prints what came back."""

import json

import openai

messages = [
    {"role": "system", "content": "You are a helpful assistant."},
    {"role": "user", "content": "What is the capital of France? Answer in one sentence."},
]
chat = {"model": "gpt-4", "messages": messages, "temperature": 0, "n": 1, "max_tokens": None, "request_timeout": 240}
results = {
    "version": openai.version.VERSION,
    "whole": openai.ChatCompletion.create(**chat, stream=False)["choices"][0]["message"]["content"],
    "streamed": "".join(
        chunk["choices"][0]["delta"].get("content") or "" for chunk in openai.ChatCompletion.create(**chat, stream=True)
    ),
    "vectors": [
        openai.Embedding.create(model="text-embedding-ada-002", input=given)["data"][0]["embedding"]
        for given in (["Here is some text"], [[8586, 374, 1063, 1495]])
    ],
}
try:
    openai.ChatCompletion.create(**{**chat, "model": "gpt-9"})
except openai.error.InvalidRequestError as error:
    results["unknown"] = [error.http_status, str(error)]
print(json.dumps(results))
