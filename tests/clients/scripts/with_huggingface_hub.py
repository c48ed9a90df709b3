import json
from functools import partial

from errands import CAPITAL, FORECAST, KEY, PICTURED, URL, WEATHER, Verdict, report, user
from huggingface_hub import InferenceClient

# It is given no model, and sends a placeholder.
ask = partial(InferenceClient(base_url=f"{URL}/v1", api_key=KEY).chat_completion, temperature=0, max_tokens=40)
schema = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": Verdict.model_json_schema()}}
called = ask(user(FORECAST), tools=[{"type": "function", "function": WEATHER}], tool_choice="required")

report(
    chat={
        "streamed": "".join(chunk.choices[0].delta.content or "" for chunk in ask(user(CAPITAL), stream=True)),
        "read": ask(user(PICTURED)).choices[0].message.content,
        "verdict": json.loads(ask(user("Hi"), response_format=schema).choices[0].message.content),
        "arguments": called.choices[0].message.tool_calls[0].function.arguments,
    }
)
