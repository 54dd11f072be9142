"""The OpenAI Agents SDK, streamed or not, as the task's input says."""

import rostrum
import shop
from agents import Agent, OpenAIProvider, RunConfig, Runner, function_tool


async def answer(task: rostrum.Task, tools: list[shop.Tool]) -> str:
    agent = Agent(name="Support", model="gpt-5.4", tools=[function_tool(tool) for tool in tools])
    config = RunConfig(model_provider=OpenAIProvider(**task.openai))
    if not task.input["stream"]:
        return str((await Runner.run(agent, task.prompt, run_config=config)).final_output)
    text = ""
    async for event in Runner.run_streamed(agent, task.prompt, run_config=config).stream_events():
        if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
            text += event.data.delta
    return text


shop.serve(answer)
