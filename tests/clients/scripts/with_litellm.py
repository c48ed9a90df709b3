import json
from functools import partial

import litellm
from errands import CAPITAL, FORECAST, KEY, PICTURED, URL, WEATHER, Verdict, report, user


def errands(model, api_base):
    ask = partial(litellm.completion, model=model, api_base=api_base, api_key=KEY, temperature=0, max_tokens=60)
    called = ask(messages=user(FORECAST), tools=[{"type": "function", "function": WEATHER}], tool_choice="required")
    chunks = ask(messages=user(CAPITAL), stream=True)
    return {
        "streamed": "".join(chunk.choices[0].delta.content or "" for chunk in chunks),
        "read": ask(messages=user(PICTURED)).choices[0].message.content,
        "verdict": json.loads(ask(messages=user("Hi"), response_format=Verdict).choices[0].message.content),
        "arguments": called.choices[0].message.tool_calls[0].function.arguments,
    }


report(
    chat=errands("openai/default", f"{URL}/v1"),
    responses=errands("openai/responses/default", f"{URL}/v1"),
    messages=errands("anthropic/default", URL),
)
