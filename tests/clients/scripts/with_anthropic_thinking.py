import anthropic
from errands import KEY, URL, refusal, report, user

client = anthropic.Anthropic(base_url=URL, api_key=KEY, max_retries=0, _strict_response_validation=True)
options = {"model": "default", "max_tokens": 2000, "thinking": {"type": "enabled", "budget_tokens": 1024}}


def streamed(messages):
    with client.messages.stream(messages=messages, **options) as stream:
        return stream.get_final_message()


first = streamed(user("Well?"))
history = [*user("Well?"), {"role": "assistant", "content": first.content}, *user("And?")]
report(
    blocks=[block.type for block in first.content],
    late=refusal(anthropic.APIStatusError, lambda: streamed(history)).body,
)
