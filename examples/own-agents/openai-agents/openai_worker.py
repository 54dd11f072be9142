"""A support agent on the OpenAI Agents SDK, which refunds an order only if a person approves."""

import rostrum
from agents import Agent, OpenAIProvider, RunConfig, RunContextWrapper, Runner, function_tool
from openai import AsyncOpenAI

ORDERS = {"A1": "shipped", "B2": "packed", "C3": "delivered"}


@function_tool
def find_order(order: str) -> str:
    """Say where an order is."""
    return ORDERS.get(order, "unknown")


@function_tool
async def refund(run: RunContextWrapper[rostrum.Task], order: str) -> str:
    """Refund an order."""
    # The task waits here without a slot. It then starts from its top, and the model's replies so far are replayed.
    approved = await run.context.approve(f"Refund order {order}?")
    return "refunded" if approved else "refused"


agent = Agent(
    name="Support",
    model="gpt-5.4",
    instructions="Answer the customer briefly. Look up each order that they name.",
    tools=[find_order, refund],
)


async def support(task: rostrum.Task) -> str:
    async with AsyncOpenAI(**task.openai) as client:
        config = RunConfig(model_provider=OpenAIProvider(openai_client=client))
        result = await Runner.run(agent, task.prompt, context=task, run_config=config)
    return str(result.final_output)


rostrum.serve(support)
