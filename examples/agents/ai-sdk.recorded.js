import { createOpenAI } from '@ai-sdk/openai';
import { generateText, stepCountIs, streamText, tool } from 'ai';
import { startRun } from 'holdfast/recorder';
import { z } from 'zod';
import { apiKey, baseURL } from './model-settings.js';
import { refund, trackParcel } from './shop.js';

const run = await startRun({ out: process.env.OUT ?? 'runs/ai-sdk', replay: process.env.REPLAY });
const model = createOpenAI({ baseURL, apiKey, fetch: run.fetch }).chat('mock');
const inputSchema = z.object({ order: z.number() });

const track = tool({
  description: 'Follows a parcel, and reports each place as it is found',
  inputSchema,
  execute: run.tool('parcels.track', trackParcel, { arguments: (input) => input }),
});
const payBack = tool({
  description: 'Refunds an order',
  inputSchema,
  execute: run.tool('payments.refund', refund, { arguments: (input) => input }),
});

const stopWhen = stepCountIs(5);
const tracking = streamText({ model, stopWhen, tools: { track }, prompt: 'Where is order 4711?' });
for await (const part of tracking.fullStream) {
  if (part.type === 'tool-result' && part.preliminary) console.log(`… ${part.output.place}`);
  if (part.type === 'text-delta') process.stdout.write(part.text);
}

const { text } = await generateText({ model, stopWhen, tools: { payBack }, prompt: 'Refund order 4711.' });
console.log(`\n${text}`);
await run.seal();
