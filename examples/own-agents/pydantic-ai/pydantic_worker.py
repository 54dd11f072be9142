"""The agent of pydantic_agent.py as a worker, which starts once and takes many tasks at a time."""

import rostrum
from openai import AsyncOpenAI
from pydantic_agent import agent
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider


async def support(task: rostrum.Task) -> str:
    async with AsyncOpenAI(**task.openai) as client:
        model = OpenAIResponsesModel("gpt-5.4", provider=OpenAIProvider(openai_client=client))
        result = await agent.run(task.prompt, model=model)
    return str(result.output)


rostrum.serve(support)
