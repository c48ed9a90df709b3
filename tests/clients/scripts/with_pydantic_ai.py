import asyncio
from typing import Literal

from errands import CAPITAL, KEY, PNG, READ, URL, Verdict, report
from pydantic_ai import Agent, BinaryContent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider


def weather(city: Literal["Oslo", "Lima"]) -> str:
    """Today's weather."""
    return f"Rain in {city}."


async def errands(model, **more):
    settings = {"max_tokens": 60, "temperature": 0, **more}
    agent = Agent(model, model_settings=settings)
    async with agent.run_stream(CAPITAL) as stream:
        streamed = await stream.get_output()
    return {
        "streamed": streamed,
        "read": (await agent.run([BinaryContent(PNG, media_type="image/png"), READ])).output,
        "verdict": (await agent.run("Hi", output_type=Verdict)).output.model_dump(),
        # It marks an ordinary tool as strict, and leaves the choice to the model.
        "beside_a_tool": (await Agent(model, tools=[weather], model_settings=settings).run(CAPITAL)).output,
    }


async def main():
    openai = OpenAIProvider(base_url=f"{URL}/v1", api_key=KEY)
    anthropic = AnthropicModel("default", provider=AnthropicProvider(base_url=URL, api_key=KEY))
    report(
        chat=await errands(OpenAIChatModel("default", provider=openai)),
        responses=await errands(OpenAIResponsesModel("default", provider=openai)),
        # It sends no temperature to the later versions of Anthropic's API.
        messages=await errands(anthropic, extra_headers={"anthropic-version": "2023-06-01"}),
    )


asyncio.run(main())
