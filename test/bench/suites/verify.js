import { benchmarkVerify } from '../verify.js';

export async function verify({ report }) {
  const { start, large } = await benchmarkVerify();
  const [small, bare] = [start['verify the example (ms)'], start['node -e 0 (ms)']];
  report.ratio('`verify` of a small bundle against the start of Node', small, bare, ' ms');
  const run = large.find(({ calls }) => calls === 100_000);
  report.value('`verify` of 100,000 calls: time', ' s', run['time (s)']);
  report.value('`verify` of 100,000 calls: memory', ' MB', run['peak memory (MB)']);
  for (const row of large) report.row('Verifying large bundles', row);
}
