"""LangGraph, streamed or not, as the task's input says."""

from typing import Any

import rostrum
import shop
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI


async def answer(task: rostrum.Task, tools: list[shop.Tool]) -> str:
    agent = create_agent(ChatOpenAI(model="gpt-5.4", **task.openai), tools=tools)
    state: Any = {"messages": [{"role": "user", "content": task.prompt}]}
    if not task.input["stream"]:
        return str((await agent.ainvoke(state))["messages"][-1].text)
    pieces = agent.astream(state, stream_mode="messages")
    return "".join([piece.text async for piece, source in pieces if source["langgraph_node"] == "model"])


shop.serve(answer)
