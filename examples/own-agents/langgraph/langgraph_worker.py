"""A support agent on LangGraph, whose tool doesn't run again when its task carries on after a crash."""

import rostrum
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

ORDERS = {"A1": "shipped", "B2": "packed", "C3": "delivered"}


def fetch_status(order: str) -> str:
    print(f"looking up {order}")
    return ORDERS.get(order, "unknown")


async def support(task: rostrum.Task) -> str:
    async def find_order(order: str) -> str:
        """Say where an order is."""
        # A status that had changed would change the conversation, and the rest of it would be paid for again.
        # The name holds the order because parallel calls may come in any sequence.
        return str(await task.once(f"status of {order}", fetch_status, order))

    agent = create_agent(
        ChatOpenAI(model="gpt-5.4", **task.openai),
        tools=[find_order],
        system_prompt="Answer the customer briefly. Look up each order that they name.",
    )
    result = await agent.ainvoke({"messages": [{"role": "user", "content": task.prompt}]})
    return str(result["messages"][-1].text)


rostrum.serve(support)
