import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { DiskFolder } from '#bundle/node';
import { HttpLogReader } from '#client';
import { eraseValues, startRun } from '#recorder';
import { parseTrustFile } from '#tlog';
import { BesideFinder, checkOptions, verifyBundle } from '#verify';
import { CLI_WORDING } from '../../apps/cli/src/verify/wording.js';
import { MOCK_TOKEN, startMockLog } from './mock-log.js';
import { temporaryFolder } from './temporary-folder.js';

export const [ANA, BEN] = ['ana@example.com', 'ben@example.com'];

export const checked = (options) => checkOptions(options, 'bundle', CLI_WORDING);

/** A hidden run with four calls of two values each: 0 and 2 are about Ana, 1 and 3 about Ben. One step names Ben. */
export async function recordCustomers(out, options = {}) {
  const run = await startRun({ out, log: false, hide: true, ...options });
  const find = run.tool('crm.find', async (id) => ({ mail: [ANA, BEN][id] }));
  const refund = run.tool('pay.refund', async (_request) => 'sent');
  await find(0);
  await find(1);
  run.note({ thought: `Refund both. ${BEN} is in a hurry.` });
  await refund({ to: ANA });
  await refund({ to: BEN });
  return run.seal();
}

export async function bundleAt(path) {
  return (await new BesideFinder().find([{ folder: new DiskFolder(path) }])).bundles[0];
}

/** A folder of runs and a log in this process, until the test ends. */
export async function erasureScene() {
  const mock = await startMockLog();
  const log = { url: mock.url, trust: mock.trust, token: MOCK_TOKEN, timeoutMs: 0 };
  const options = { trust: parseTrustFile(mock.trust), log: new HttpLogReader(mock.url) };
  const runs = temporaryFolder();
  return {
    mock,
    runs,
    listing: (folder = '') => readdirSync(join(runs, folder)).sort(),
    record: async (name, more = {}) =>
      (await recordCustomers(join(runs, name), { log, name, ...more })).folder,
    erase: (request, paths = [runs]) =>
      eraseValues(paths, {
        reason: 'request 112',
        verify: checked(options),
        recorder: () => log,
        ...request,
      }),
    verify: async (path) => {
      const { open, receipt, erasures } = await bundleAt(path);
      return verifyBundle(open(), { ...options, receipt, erasures });
    },
    /** The names under which erasures were sealed. */
    sealed: () =>
      [...mock.log.leaves.keys()]
        .map((i) => mock.log.entry(i).run)
        .filter((run) => run?.includes('.erasure-')),
  };
}
