// A support agent on Vercel's AI SDK.
import { createOpenAI } from "@ai-sdk/openai";
import { tool, ToolLoopAgent } from "ai";
import { serve } from "rostrum";
import { z } from "zod";

const orders: Record<string, string> = { A1: "shipped", B2: "packed", C3: "delivered" };

const findOrder = tool({
  description: "Say where an order is.",
  inputSchema: z.object({ order: z.string() }),
  execute: ({ order }) => orders[order] ?? "unknown",
});

serve(async (task) => {
  const agent = new ToolLoopAgent({
    // A plain string here would send the call to Vercel's own gateway.
    model: createOpenAI(task.openai)("gpt-5.4"),
    instructions: "Answer the customer briefly. Look up each order that they name.",
    tools: { find_order: findOrder },
  });
  const result = await agent.generate({ prompt: task.prompt, abortSignal: task.signal });
  return result.text;
});
