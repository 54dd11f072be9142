"""A support agent on Pydantic AI, with nothing of Rostrum's in it. command.yaml runs it as it is."""

import json
import sys

from pydantic_ai import Agent

ORDERS = {"A1": "shipped", "B2": "packed", "C3": "delivered"}

agent = Agent(instructions="Answer the customer briefly. Look up each order that they name.")


@agent.tool_plain
def find_order(order: str) -> str:
    """Say where an order is."""
    return ORDERS.get(order, "unknown")


if __name__ == "__main__":
    print(agent.run_sync(json.load(sys.stdin)["prompt"], model="openai:gpt-5.4").output)
