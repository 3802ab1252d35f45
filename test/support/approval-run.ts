import { RefusedError, startRun } from '#recorder';
import { latch, newOut, policyFile } from './recorded-run.js';

/**
 * Records parallel calls that end in `order`, a nested call, a stream, a note, one approval and one denial, with labels.
 * `extra` adds a call at the start. Other options are those of `startRun`.
 */
export async function recordApprovalRun({
  order = [1, 0],
  cents = 500,
  extra = false,
  by = 'on-call',
  ...options
}) {
  const policy = policyFile('schema_version = 2\ndefault = "allow"', {
    tool_pattern: 'pay.refund',
    verdict: 'ask',
  });
  const approve = async (request) => ({ approved: request.arguments.cents < 10_000, by });
  const run = await startRun({
    out: newOut(),
    log: false,
    policy,
    approve,
    labels: { team: 'support' },
    ...options,
  });
  const look = run.tool('Stock.Look', async (item) => ({ item, price: 4.5 }));
  const answers = [latch(), latch()];
  const get = run.tool('orders.get', (id) => answers[id].opened.then(() => ({ id })));
  const refund = run.tool('pay.refund', async (_request) => look('ledger'));
  const reply = run.tool('reply', async function* () {
    yield 'Refund ';
    yield 'sent.';
  });

  run.note({ role: 'user', thought: 'Refund my orders.' });
  if (extra) await look('extra');
  const orders = [get(0), get(1)];
  for (const id of order) {
    answers[id].open();
    await orders[id];
  }
  await refund({ cents });
  await refund({ cents: 90_000 }).catch((error) => {
    if (!(error instanceof RefusedError)) throw error;
  });
  for await (const chunk of reply()) run.note({ action: chunk });
  return run.seal();
}
