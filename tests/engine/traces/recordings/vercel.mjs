// Plays the scenes that record.py names, with Vercel's AI SDK. The argument names its integration.
import { createInterface } from "node:readline";
import { openai } from "@ai-sdk/openai";
import * as integrations from "@ai-sdk/otel";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { generateText, registerTelemetry, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

// This is the exporter's own JSON. The exporter would send it in chunks, which the mock cannot read.
const send = (spans, done) =>
  fetch(`${process.env.OTEL_EXPORTER_OTLP_ENDPOINT}/v1/traces`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JsonTraceSerializer.serializeRequest(spans),
  }).then(() => done({ code: 0 }));
const processor = new BatchSpanProcessor({ export: send });
const provider = new NodeTracerProvider({ spanProcessors: [processor] });
provider.register();
registerTelemetry(new integrations[process.argv[2]]({ headers: true, runtimeContext: true }));

const lookup_order = tool({
  description: "Find an order.",
  inputSchema: z.object({ order_id: z.string() }),
  execute: async ({ order_id }) => ({ order_id, status: "shipped" }),
});
const picture = [
  { type: "text", text: "What is this?" },
  { type: "file", mediaType: "image/png", data: new URL("https://example.com/parcel.png") },
  { type: "file", mediaType: "image/png", data: "aGVsbG8=" },
];

for await (const scene of createInterface({ input: process.stdin })) {
  const said = scene === "image" ? picture : "Where are orders 17 and 18? I am zoë@example.com.";
  const options = {
    model: openai.chat(process.env.OPENAI_MODEL),
    instructions: "You work for a shop.",
    messages: [
      { role: "user", content: "Hello." },
      { role: "assistant", content: "Good day." },
      { role: "user", content: said },
    ],
    tools: { lookup_order },
    stopWhen: stepCountIs(5),
    headers: { "X-Team": "header-secret" },
    // The link is passed on as it is, and never fetched.
    experimental_download: async (wanted) => wanted.map(() => null),
    runtimeContext: { sessionId: "chat-1" },
    telemetry: {
      recordInputs: scene !== "off",
      recordOutputs: scene !== "off",
      includeRuntimeContext: { sessionId: true },
    },
  };
  try {
    await (scene === "stream" ? streamText(options).consumeStream() : generateText(options));
  } catch (error) {
    if (scene !== "error") throw error;
  }
  await new Promise((resolve) => setTimeout(resolve, 100));
  await provider.forceFlush();
  console.log("done");
}
