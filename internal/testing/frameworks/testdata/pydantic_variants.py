"""Pydantic AI on either maker's API, streamed or not, as the task's input says."""

import rostrum
import shop
from pydantic_ai import Agent
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider


def model(task: rostrum.Task) -> Model:
    if task.input["anthropic"]:
        # With its default limit, the model's whole 128,000 tokens, it streams every call.
        return AnthropicModel("claude-sonnet-4-6", provider=AnthropicProvider(**task.anthropic), settings={"max_tokens": 16000})
    return OpenAIResponsesModel("gpt-5.4", provider=OpenAIProvider(**task.openai))


async def answer(task: rostrum.Task, tools: list[shop.Tool]) -> str:
    agent = Agent(model(task), tools=tools)
    if not task.input["stream"]:
        return str((await agent.run(task.prompt)).output)
    async with agent.run_stream(task.prompt) as result:
        return "".join([text async for text in result.stream_text(delta=True)])


shop.serve(answer)
