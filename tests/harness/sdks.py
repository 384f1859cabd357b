"""Checks requests.json against one maker's SDK, then has that SDK send the first request and read the stream.

Prints what it read: the text, the tool, its arguments, and the tokens in and out.
"""

import json
import sys
from collections.abc import Iterator

from pydantic import TypeAdapter

api, url = sys.argv[1:]
with open("requests.json") as file:
    requests = json.load(file)
first = {name: value for name, value in requests[0].items() if name != "stream"}


def plain(value):
    if isinstance(value, dict):
        return {name: plain(inner) for name, inner in value.items() if inner is not None}
    return [plain(inner) for inner in value] if isinstance(value, (list, Iterator)) else value


def check(kind, bodies):
    """Validation drops a field that the SDK does not know, so nothing may be missing afterwards."""
    adapter = TypeAdapter(kind)
    for body in bodies:
        known = plain(adapter.validate_python(body))
        assert known == plain(body), f"\n{json.dumps(body)}\n{json.dumps(known)}"


def chat():
    import openai
    from openai.lib.streaming.chat import ChatCompletionStreamState
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

    # Only a server that has sent this field gets it back, and OpenAI's own never sends it.
    for message in (message for body in requests for message in body["messages"]):
        message.pop("reasoning_content", None)
    check(CompletionCreateParamsStreaming, requests)
    state = ChatCompletionStreamState()
    for chunk in openai.OpenAI(base_url=url, api_key="dummy").chat.completions.create(**first, stream=True):
        state.handle_chunk(chunk)
    whole = state.current_completion_snapshot
    message, usage = whole.choices[0].message, whole.usage
    call = message.tool_calls[0].function
    return message.content, call.name, json.loads(call.arguments), usage.prompt_tokens, usage.completion_tokens


def responses():
    import openai
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    check(ResponseCreateParamsStreaming, requests)
    with openai.OpenAI(base_url=url, api_key="dummy").responses.stream(**first) as stream:
        whole = stream.get_final_response()
    call = whole.output[2]
    return whole.output_text, call.name, json.loads(call.arguments), whole.usage.input_tokens, whole.usage.output_tokens


def anthropic():
    import anthropic
    from anthropic.types.beta.message_create_params import MessageCreateParamsStreaming

    check(MessageCreateParamsStreaming, requests)
    with anthropic.Anthropic(base_url=url.removesuffix("/v1"), api_key="dummy").messages.stream(**first) as stream:
        whole = stream.get_final_message()
    (_, text, call), usage = whole.content, whole.usage
    return text.text, call.name, call.input, usage.input_tokens + usage.cache_read_input_tokens, usage.output_tokens


def gemini():
    from google import genai
    from google.genai import types

    # These models refuse unknown fields.
    def parts(body):
        rest = {name: value for name, value in body.items() if name not in ("contents", "generationConfig")}
        config = types.GenerateContentConfig.model_validate_json(json.dumps(rest | body["generationConfig"]))
        return [types.Content.model_validate_json(json.dumps(content)) for content in body["contents"]], config

    contents, config = [parts(body) for body in requests][0]
    client = genai.Client(api_key="dummy", http_options={"base_url": url.removesuffix("/v1")})
    chunks = list(client.models.generate_content_stream(model="m", contents=contents, config=config))
    said = [part for chunk in chunks for part in chunk.candidates[0].content.parts if not part.thought]
    call, usage = next(part.function_call for part in said if part.function_call), chunks[-1].usage_metadata
    written = usage.candidates_token_count + usage.thoughts_token_count
    return "".join(part.text or "" for part in said), call.name, call.args, usage.prompt_token_count, written


def ollama():
    import ollama
    from ollama._types import ChatRequest

    for body in requests:
        # The server has this field, and the SDK does not.
        assert body.pop("truncate") is False
        assert set(body) <= set(ChatRequest.model_fields), body.keys()
        assert set(body["options"]) <= set(ollama.Options.model_fields)
        for message in body["messages"]:
            assert set(message) <= set(ollama.Message.model_fields), message
            message["images"] = [ollama.Image(value=data) for data in message.get("images", [])]
        ChatRequest.model_validate(body)
    del first["truncate"]
    chunks = list(ollama.Client(url.removesuffix("/v1")).chat(**first, stream=True))
    call = next(chunk.message.tool_calls[0].function for chunk in chunks if chunk.message.tool_calls)
    text = "".join(chunk.message.content or "" for chunk in chunks)
    return text, call.name, call.arguments, chunks[-1].prompt_eval_count, chunks[-1].eval_count


print(json.dumps(globals()[api]()))
