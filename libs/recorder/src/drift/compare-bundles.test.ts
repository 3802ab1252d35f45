import { expect, it } from 'vitest';
import { recordApprovalRun } from '../../../../test/support/approval-run.js';
import { compareBundles } from './compare-bundles.js';

const record = async (options) => (await recordApprovalRun(options)).folder;

it.each([
  ['nothing', {}, {}, undefined],
  ['an added call', { extra: true }, { request: 1 }, { tool: 'stock.look', before: null }],
  ['an argument', { cents: 600 }, { request: 1 }, { path: 'arguments.cents', before: '500', after: '600' }],
  ['the order of answers', { order: [0, 1] }, { order: 1 }, { tool: 'orders.get', path: 'ended' }],
  ['who approved', { by: 'night-shift' }, { approval: 2 }, { path: 'approval.by' }],
])('two recorded runs that differ in %s', async (_name, change, counts, first) => {
  const drift = await compareBundles(await record({}), await record(change));
  expect(drift).toMatchObject({
    drifted: first !== undefined,
    a: { intact: true },
    b: { intact: true },
    first,
  });
  expect(drift.counts).toEqual(counts);
});
