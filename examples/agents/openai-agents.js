import { Agent, OpenAIProvider, Runner, setTracingDisabled, tool } from '@openai/agents';
import OpenAI from 'openai';
import { z } from 'zod';
import { apiKey, baseURL } from './model-settings.js';
import { refund } from './shop.js';

// Or the SDK would send its traces to OpenAI.
setTracingDisabled(true);

const openAIClient = new OpenAI({ baseURL, apiKey });
const runner = new Runner({ model: 'mock', modelProvider: new OpenAIProvider({ openAIClient }) });

const payBack = tool({
  name: 'payBack',
  description: 'Refunds an order',
  parameters: z.object({ order: z.number() }),
  execute: refund,
});
const refunds = new Agent({ name: 'refunds', instructions: 'Refund what arrived broken.', tools: [payBack] });
const triage = new Agent({ name: 'triage', instructions: 'Find the right colleague.', handoffs: [refunds] });

const { lastAgent, finalOutput } = await runner.run(triage, 'Order 4711 arrived broken.');
console.log(`${lastAgent.name}: ${finalOutput}`);
