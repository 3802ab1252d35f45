// A global set-up: one real log with a witness, and the bundles that are anchored in it.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspectBundle, memoryFiles } from '#bundle';
import { AdminClient, LogClient } from '#client';
import { startLog } from '../support/log-process.js';
import { makeBundle } from '../support/make-bundle.js';
import { refundRun } from '../support/refund-run.ts';
import { witnessFlags } from '../support/witness-file.js';
import { startWitness } from '../support/witness-process.js';
import { DROPPABLE } from './droppable.js';

const MARKUP = '<img src=x onerror=alert(1)><script>alert(2)</script><a href="#x">link</a>';
const BUNDLES = {
  plain: { seed: 1, run: 'deploy/Plain-1' },
  markup: {
    run: 'markup',
    steps: [{ thought: MARKUP, action: 'pay\u202e001\u0007', calls: [{ tool: MARKUP, blocked: MARKUP }] }],
  },
  refund: { ...refundRun, run: 'refund/4711', marks: [0, 3, 7] },
};

export default async function setUp({ provide }) {
  const folder = mkdtempSync(join(DROPPABLE, 'holdfast-page-'));
  const log = await startLog({ flags: ['--origin', 'log.example/agents'] });
  const [witness] = await Promise.all([startWitness({ logs: log.trustPath, name: 'w.example' }), log.stop()]);
  await log.start({ flags: witnessFlags(join(folder, 'witnesses.txt'), { 'audit-office': witness }) });

  const trustPath = join(folder, 'my-trust.txt');
  writeFileSync(trustPath, await (await fetch(`${log.url}/trust`)).text());
  const { token } = await new AdminClient({ url: log.url, token: log.adminToken }).addRecorder({
    name: 'ci-prod',
  });
  const clientOf = (token) => new LogClient({ trust: readFileSync(trustPath, 'utf8'), token });
  const nightly = Array.from({ length: 30 }, (_, i) => ({
    root: `${i}`.padStart(64, 'e'),
    run: `nightly/${i}`,
  }));
  await clientOf(log.token).anchorMany(nightly);

  const client = clientOf(token);
  const bundles = {};
  for (const [name, { run, marks = [], ...script }] of Object.entries(BUNDLES)) {
    const { root, manifestHash, files, folder: path } = makeBundle(join(folder, name), script);
    const { stateAt } = await inspectBundle(memoryFiles(files));
    for (const events of marks) await client.anchor({ run, events, root: stateAt(events) });
    const { index, receipt } = await client.anchor({ run, root, manifest: manifestHash });
    bundles[name] = { path, root, index, receipt: `${path}.tlog-proof` };
    writeFileSync(bundles[name].receipt, receipt);
  }

  provide('scene', { url: log.url, token, trustPath, folder, MARKUP, ...bundles });
  return async () => {
    await Promise.all([log.remove(), witness.remove()]);
    rmSync(folder, { recursive: true });
  };
}
