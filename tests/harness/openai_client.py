"""Talks to the endpoint through OpenAI's own client, which checks each reply against its types."""

from collections.abc import Callable

import openai
from openai.types.chat import ChatCompletionMessageParam

client = openai.OpenAI(_strict_response_validation=True)
MODEL = next(iter(client.models.list())).id


def converse_by_history() -> None:
    messages: list[ChatCompletionMessageParam] = [{"role": "user", "content": "one"}]
    whole = client.chat.completions.create(model=MODEL, messages=messages, temperature=0.2)
    assert whole.choices[0].message.content == "Heard one", whole
    assert whole.usage and (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (100, 20), whole

    messages.append({"role": "assistant", "content": "Heard one"})
    messages.append({"role": "user", "content": [{"type": "text", "text": "two"}]})
    options: openai.types.chat.ChatCompletionStreamOptionsParam = {"include_usage": True}
    chunks = list(client.chat.completions.create(model=MODEL, messages=messages, stream=True, stream_options=options))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks[:-1]) == "Heard two", chunks
    assert chunks[-1].usage and chunks[-1].usage.total_tokens == 120 and not chunks[-1].choices, chunks

    messages.append({"role": "assistant", "content": "Heard two"})
    messages.append({"role": "user", "content": "three"})
    with client.chat.completions.stream(model=MODEL, messages=messages) as stream:
        assert stream.get_final_completion().choices[0].message.content == "Heard three"


def converse_by_responses() -> None:
    first = client.responses.create(model=MODEL, input="four")
    assert (first.status, first.output_text) == ("completed", "Heard four"), first
    with client.responses.stream(model=MODEL, input="five", previous_response_id=first.id) as stream:
        deltas = [event.delta for event in stream if event.type == "response.output_text.delta"]
        second = stream.get_final_response()
    assert "".join(deltas) == second.output_text == "Heard five", second
    third = client.responses.create(model=MODEL, input="six", previous_response_id=second.id)
    assert third.usage and third.usage.input_tokens_details.cached_tokens == 40, third


def expect(kind: type[Exception], words: str, call: Callable[[], object]) -> None:
    try:
        result = call()
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"{result} is no error")


def see_errors() -> None:
    failing: list[ChatCompletionMessageParam] = [{"role": "user", "content": "fail"}]
    chat = client.chat.completions
    expect(openai.NotFoundError, "no model", lambda: client.models.retrieve("nothing"))
    expect(openai.AuthenticationError, "token", lambda: client.with_options(api_key="wrong").models.list())
    expect(openai.InternalServerError, "out of order", lambda: chat.create(model=MODEL, messages=failing))
    expect(openai.APIError, "out of order", lambda: list(chat.create(model=MODEL, messages=failing, stream=True)))
    expect(
        openai.APIError, "out of order", lambda: list(client.responses.create(model=MODEL, input="fail", stream=True))
    )


def time_out_and_retry() -> None:
    attempts: list[object] = []

    def count(request: object) -> None:
        attempts.append(request)
        if len(attempts) == 3:
            print("trying again")

    http_client = openai.DefaultHttpxClient(event_hooks={"request": [count]})
    hasty = client.with_options(timeout=0.5, max_retries=12, http_client=http_client)
    assert hasty.responses.create(model=MODEL, input="slow").output_text == "Half and whole."


converse_by_history()
converse_by_responses()
see_errors()
time_out_and_retry()
