import json
from functools import partial

import anthropic
from errands import CAPITAL, ENCODED, FORECAST, KEY, PARAMETERS, READ, URL, Verdict, refusal, report, user

client = anthropic.Anthropic(base_url=URL, api_key=KEY, max_retries=0, _strict_response_validation=True)
model = client.models.list().data[0].id
options = {"model": model, "max_tokens": 40, "extra_body": {"temperature": 0}}
ask, count = partial(client.messages.create, **options), partial(client.messages.count_tokens, model=model)

with client.messages.stream(messages=user(CAPITAL), **options) as stream:
    streamed = "".join(stream.text_stream)
tools = [{"name": "weather", "input_schema": PARAMETERS, "strict": True}]
with client.messages.stream(messages=user(FORECAST), tools=tools, tool_choice={"type": "any"}, **options) as stream:
    (call,) = stream.get_final_message().content

picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": ENCODED}}
pictured = user([picture, {"type": "text", "text": READ}])
read = ask(messages=pictured)
result = {"type": "tool_result", "tool_use_id": call.id, "content": [picture]}
exchange = [*user(FORECAST), {"role": "assistant", "content": [call]}, *user([result, {"type": "text", "text": READ}])]
begun = [*user("Count from one to ten in words."), {"role": "assistant", "content": "One, two, three, four,"}]
continued = ask(messages=begun, stop_sequences=[" seven"])
too_long = user("word " * 9000)

report(
    messages={
        "streamed": streamed,
        "read": read.content[0].text,
        "verdict": client.messages.parse(
            messages=user("Hi"), output_format=Verdict, **options
        ).parsed_output.model_dump(),
        "arguments": json.dumps(call.input),
        "returned": ask(messages=exchange).content[0].text,
        "tokens": [count(messages=pictured).input_tokens, read.usage.input_tokens],
    },
    continued=[continued.content[0].text, continued.stop_reason, continued.stop_sequence],
    too_long=[
        count(messages=too_long).input_tokens,
        refusal(anthropic.BadRequestError, lambda: ask(messages=too_long)).body["error"]["message"],
    ],
    wrong_key=refusal(anthropic.AuthenticationError, client.with_options(api_key="wrong").models.list).body,
)
