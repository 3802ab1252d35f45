import { generateText, stepCountIs, tool } from 'ai';
import { startRun } from 'holdfast/recorder';
import { z } from 'zod';
import { model } from './mock-model.js';

const run = await startRun({ out: 'ai-run', policy: 'examples/refund-policy.toml' });

const refund = tool({
  description: 'Refunds an order',
  inputSchema: z.object({ order: z.number(), amount: z.number() }),
  execute: (input) => run.call('payments.refund', input, async ({ amount }) => ({ refunded: amount })),
});

try {
  const { text } = await generateText({
    model,
    tools: { refund },
    stopWhen: stepCountIs(5),
    prompt: 'Order 4711 arrived broken. Refund it.',
  });
  await run.step({ action: text, final: true });
  console.log(text);
} finally {
  const { anchoring } = await run.seal();
  console.log(anchoring.message ?? `sealed; anchoring: ${anchoring.status}`);
}
