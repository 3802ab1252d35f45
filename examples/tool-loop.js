import { RefusedError, startRun } from 'holdfast/recorder';

const run = await startRun({ out: 'loop-run', policy: 'examples/refund-policy.toml' });
const tools = {
  'orders.lookup': run.tool('orders.lookup', async ({ order }) => ({ order, total: 19.99 })),
  'payments.refund': run.tool('payments.refund', async ({ amount }) => ({ refunded: amount })),
};

// In place of a model: an agent that asks for the same refund twice.
const refund = { tool: 'payments.refund', input: { order: 4711, amount: 19.99 } };
const requests = [{ tool: 'orders.lookup', input: { order: 4711 } }, refund, refund];

try {
  for (const { tool, input } of requests) {
    const result = await tools[tool](input).catch((error) => {
      if (error instanceof RefusedError) return { refused: error.reason };
      throw error;
    });
    console.log(tool, JSON.stringify(result));
  }
} finally {
  const { anchoring } = await run.seal();
  console.log(anchoring.message ?? `sealed; anchoring: ${anchoring.status}`);
}
