// Vercel's AI SDK on either maker's API, streamed or not, as the task's input says.
// The name of any error that leaves it is written to a file named for the run.
import { writeFileSync } from "node:fs";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { tool, ToolLoopAgent } from "ai";
import { serve, type Task } from "rostrum";
import { z } from "zod";

const orders: Record<string, string> = { A1: "shipped", B2: "packed", C3: "delivered" };
const inputSchema = z.object({ order: z.string() });

async function answer(task: Task<{ anthropic: boolean; stream: boolean; ignoreSignal?: boolean }>): Promise<string> {
  const agent = new ToolLoopAgent({
    model: task.input.anthropic ? createAnthropic(task.anthropic)("claude-sonnet-4-6") : createOpenAI(task.openai)("gpt-5.4"),
    tools: {
      find_order: tool({ inputSchema, execute: ({ order }) => orders[order] }),
      refund: tool({ inputSchema, execute: async ({ order }) => ((await task.approve(`Refund order ${order}?`)) ? "refunded" : "refused") }),
    },
  });
  const call = { prompt: task.prompt, abortSignal: task.input.ignoreSignal ? undefined : task.signal };
  if (!task.input.stream) return (await agent.generate(call)).text;
  let text = "";
  for await (const piece of (await agent.stream(call)).textStream) text += piece;
  return text;
}

serve(async (task) => {
  try {
    return await answer(task);
  } catch (error) {
    writeFileSync(`${task.run}.exception`, (error as Error).name);
    throw error;
  }
});
