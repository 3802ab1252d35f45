import { Agent, OpenAIProvider, Runner, setTracingDisabled, tool } from '@openai/agents';
import { startRun } from 'holdfast/recorder';
import OpenAI from 'openai';
import { z } from 'zod';
import { apiKey, baseURL } from './model-settings.js';
import { refund } from './shop.js';

// Or the SDK would send its traces to OpenAI.
setTracingDisabled(true);

const run = await startRun({ out: process.env.OUT ?? 'runs/openai-agents', replay: process.env.REPLAY });
const openAIClient = new OpenAI({ baseURL, apiKey, fetch: run.fetch });
const runner = new Runner({ model: 'mock', modelProvider: new OpenAIProvider({ openAIClient }) });

const payBack = tool({
  name: 'payBack',
  description: 'Refunds an order',
  parameters: z.object({ order: z.number() }),
  execute: run.tool('payments.refund', refund, { arguments: (input) => input }),
});
const refunds = new Agent({ name: 'refunds', instructions: 'Refund what arrived broken.', tools: [payBack] });
const triage = new Agent({ name: 'triage', instructions: 'Find the right colleague.', handoffs: [refunds] });

runner.on('agent_handoff', (_, from, to) => run.note({ action: `${from.name} hands off to ${to.name}` }));
const { lastAgent, finalOutput } = await runner.run(triage, 'Order 4711 arrived broken.');
console.log(`${lastAgent.name}: ${finalOutput}`);
await run.seal();
