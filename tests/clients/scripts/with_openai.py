from functools import partial

import openai
from errands import CAPITAL, DATA_URL, FORECAST, KEY, PICTURED, READ, URL, WEATHER, Verdict, refusal, report, user

client = openai.OpenAI(base_url=f"{URL}/v1", api_key=KEY, max_retries=0, _strict_response_validation=True)
options = {"model": client.models.list().data[0].id, "temperature": 0}


def chat_completions():
    completions, limited = client.chat.completions, options | {"max_tokens": 40}
    ask = partial(completions.create, **limited)
    with completions.stream(messages=user(CAPITAL), stream_options={"include_usage": True}, **limited) as stream:
        streamed = stream.get_final_completion()
    tools = [{"type": "function", "function": WEATHER | {"strict": True}}]
    called = ask(messages=user(FORECAST), tools=tools, tool_choice="required").choices[0].message
    result = {"role": "tool", "tool_call_id": called.tool_calls[0].id, "content": PICTURED[:1]}
    return {
        "streamed": streamed.choices[0].message.content,
        "read": ask(messages=user(PICTURED)).choices[0].message.content,
        "verdict": completions.parse(messages=user("Hi"), response_format=Verdict, **limited)
        .choices[0]
        .message.parsed.model_dump(),
        "arguments": called.tool_calls[0].function.arguments,
        "returned": ask(messages=[*user(FORECAST), called, result, *user(READ)]).choices[0].message.content,
    }


def responses():
    limited = options | {"max_output_tokens": 40}
    ask = partial(client.responses.create, **limited)
    with client.responses.stream(input=CAPITAL, **limited) as stream:
        streamed = stream.get_final_response()
    picture = {"type": "input_image", "image_url": DATA_URL, "detail": "auto"}
    pictured = user([picture, {"type": "input_text", "text": READ}])
    read = ask(input=pictured)
    called = ask(input=FORECAST, tools=[{"type": "function", **WEATHER, "strict": True}], tool_choice="required")
    result = {"type": "function_call_output", "call_id": called.output[0].call_id, "output": [picture]}
    return {
        "streamed": streamed.output_text,
        "read": read.output_text,
        "verdict": client.responses.parse(input="Hi", text_format=Verdict, **limited).output_parsed.model_dump(),
        "arguments": called.output[0].arguments,
        "returned": ask(input=[*user(FORECAST), *called.output, result, *user(READ)]).output_text,
        "tokens": [client.responses.input_tokens.count(input=pictured).input_tokens, read.usage.input_tokens],
    }


report(
    chat=chat_completions(),
    responses=responses(),
    wrong_key=refusal(openai.AuthenticationError, client.with_options(api_key="wrong").models.list).code,
    wrong_model=refusal(openai.NotFoundError, lambda: client.responses.create(model="gpt-4o", input="Hi")).code,
)
