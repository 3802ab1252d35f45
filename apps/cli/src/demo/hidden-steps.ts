// The demo's second run, whose values can be left out.
import { join } from 'node:path';
import { canonicalJson } from '#bundle';
import { DiskFolder } from '#bundle/node';
import { HttpLogReader } from '#client';
import { discloseValues, eraseValues, startRun } from '#recorder';
import { parseTrustFile } from '#tlog';
import {
  BesideFinder,
  bundleReading,
  checkOptions,
  readActivity,
  type CheckedOptions,
  type GivenBundle,
  type Verdict,
} from '#verify';
import { headline } from '../verify/report.js';
import { CLI_WORDING } from '../verify/wording.js';
import { heading, outcome, type Context } from './narration.js';

const RUN = 'refunds/monday';
const CUSTOMERS = ['ana@example.com', 'ben@example.com', 'cy@example.com'];

export async function runHiddenSteps(context: Context): Promise<object> {
  const { log } = context;
  const folder = join(context.folder, 'monday');
  const run = await startRun({ out: folder, log, name: RUN, hide: true });
  const refund = run.tool('payments.refund', async (_request: object) => ({ status: 'approved' }));
  for (const to of CUSTOMERS) await refund({ to });
  const { root } = await run.seal();
  const verify = checkOptions(
    { trust: parseTrustFile(log.trust), log: new HttpLogReader(log.url) },
    'bundle',
    CLI_WORDING,
  );

  heading(context, '6. Disclose: a second run is recorded with hidden values. A copy shows one call of it.');
  const disclosure = await discloseValues(await find(folder), { calls: [0] });
  const disclosed = await show(context, disclosure, verify, 'withheld');

  heading(
    context,
    '7. Erase: one customer asks to be forgotten. That is logged, and the values are destroyed.',
  );
  const request = { matches: [CUSTOMERS[1]!], reason: 'request 112', verify, recorder: () => log };
  const [failure] = (await eraseValues([folder], request)).failed;
  if (failure !== undefined) throw failure.error;
  const erased = await show(context, await find(folder), verify, 'erased');
  context.say('', 'Both verify with the original receipt, and both show that something was left out.');
  return { root, disclosed, erased };
}

async function find(path: string): Promise<GivenBundle> {
  return (await new BesideFinder().find([{ folder: new DiskFolder(path) }])).bundles[0]!;
}

async function show(
  context: Context,
  given: GivenBundle,
  options: CheckedOptions,
  expected: 'withheld' | 'erased',
): Promise<Verdict['values']> {
  const { open, receipt, erasures } = given;
  const { verdict, bundle, erased } = await bundleReading(open(), { ...options, receipt, erasures });
  const { items } = await readActivity(open(), bundle!, new Set(erased.keys()));
  const calls = items
    .filter((item) => item.kind === 'call')
    .map(
      ({ tool, arguments: args }) =>
        `${tool}  ${args.state === 'shown' ? canonicalJson(args.value) : `<${args.state}>`}`,
    );
  const asExpected = verdict.ok && verdict.source === 'receipt' && verdict.values![expected] > 0;
  outcome(context, asExpected, ...calls, headline({ name: RUN, verdict }));
  return verdict.values;
}
