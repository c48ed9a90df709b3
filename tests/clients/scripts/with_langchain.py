import json

from errands import CAPITAL, FORECAST, KEY, PICTURED, READ, URL, WEATHER, Verdict, report, user
from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI


def errands(**options):
    model = ChatOpenAI(
        model="local-model", base_url=f"{URL}/v1", api_key=KEY, temperature=0, max_tokens=40, max_retries=0, **options
    )
    called = model.bind_tools([WEATHER], tool_choice="weather", strict=True).invoke(FORECAST)
    result = ToolMessage(PICTURED[:1], tool_call_id=called.tool_calls[0]["id"])
    return {
        "streamed": "".join(chunk.text for chunk in model.stream(CAPITAL)),
        "read": model.invoke(user(PICTURED)).text,
        "verdict": model.with_structured_output(Verdict).invoke("Hi").model_dump(),
        "arguments": json.dumps(called.tool_calls[0]["args"]),
        "returned": model.invoke([*user(FORECAST), called, result, *user(READ)]).text,
    }


report(chat=errands(), responses=errands(use_responses_api=True))
