import { join } from 'node:path';
import {
  canonicalJson,
  formatBundle,
  inspectBundle,
  isCall,
  memoryFiles,
  type BundleFiles,
  type FormattedBundle,
  type Op,
  type RunRecords,
} from '#bundle';
import { folderFiles } from '#bundle/node';
import { ClientError, HttpLogReader, LogClient } from '#client';
import { compareBundles, startRun, type RunOptions, type SealedRun } from '#recorder';
import { parseTrustFile } from '#tlog';
import { verifyBundle, type Verdict } from '#verify';
import { describeDifference, showSides } from '../drift/run.js';
import { packageFolder } from '../files/read-file.js';
import { count } from '../output/print.js';
import { headline } from '../verify/report.js';
import { runHiddenSteps } from './hidden-steps.js';
import { heading, outcome, type Context } from './narration.js';
import { Shop, supportAgent } from './support-agent.js';

const RUN = { recorder: 'local', run: 'refund/4711' };

/** Each step says what it will try, and then what came of it. The result is for `--json`. */
export async function runSteps(context: Context): Promise<object> {
  const { original, records } = await record(context);
  const index = anchor(context, original);
  heading(context, '3. Verify: an auditor compares the bundle with the log.');
  const verdict = await verify(context, folderFiles(original.folder));
  outcome(context, verdict.ok, headline({ name: RUN.run, verdict }));
  const drift = await replay(context, original);
  const forgery = await tryForgery(context, records);
  context.say('', 'The forgery agrees with itself. Only the anchor shows that it is not what was recorded.');
  const hidden = await runHiddenSteps(context);
  return { root: original.root, index, calls: verdict.calls, drift, forgery, hidden };
}

async function record(context: Context): Promise<{ original: SealedRun; records: RunRecords }> {
  heading(context, '1. Record: a scripted support agent works under a policy of one refund a ticket.');
  const policy = join(packageFolder(), 'examples', 'refund-policy.toml');
  const shop = new Shop();
  const original = await runAgent(shop, {
    out: join(context.folder, 'run'),
    policy,
    log: context.log,
    name: RUN.run,
  });
  const records = (await inspectBundle(folderFiles(original.folder), { records: true })).records!;
  const ops = records.steps.flatMap((step) => step.ops);
  const tally = `Of ${count(ops.length, 'call')}, ${shop.ran.length} reached a tool.`;
  outcome(context, shop.ran.length === ops.length - 1, ...ops.map(describeCall), tally);
  return { original, records };
}

function anchor(context: Context, { anchoring, root }: SealedRun): number {
  heading(
    context,
    '2. Anchor: one hash, the root, covers every thought, call and answer. It goes into the log.',
  );
  if (anchoring.status !== 'anchored')
    throw new Error(anchoring.status === 'failed' ? anchoring.message : 'no log');
  const { index } = anchoring.anchor;
  // The log is new, so all its earlier entries are this run's marks.
  const marks = `${count(index, 'mark')} of the run in progress`;
  outcome(context, true, `Root ${root} is sealed as entry ${index}, after ${marks}.`);
  return index;
}

async function replay(context: Context, original: SealedRun): Promise<object> {
  heading(context, '4. Replay: the recording answers in place of the tools. A is the original.');
  const shop = new Shop();
  const options = { replay: original.folder, log: false } as const;
  const same = await runAgent(shop, { ...options, out: join(context.folder, 'same') });
  outcome(
    context,
    same.root === original.root && shop.ran.length === 0,
    'The same agent gives the same root, and no tool runs.',
  );
  const changed = await runAgent(shop, { ...options, out: join(context.folder, 'changed') }, 0.5);
  const { first } = await compareBundles(original.folder, changed.folder);
  if (first === undefined) throw new Error('the changed agent did not drift');
  outcome(context, true, `A changed agent, B, drifts ${describeDifference(first)}.`, ...showSides(first));
  return first;
}

async function tryForgery(context: Context, records: RunRecords): Promise<object> {
  heading(context, '5. Forge: cut the blocked call out of the bundle, and recompute every hash.');
  const { root, manifestHash: manifest, files } = forge(records);
  const alone = await verifyBundle(memoryFiles(files), { unanchored: true });
  outcome(context, alone.ok, headline({ name: 'on its own', verdict: alone }));
  const anchored = await verify(context, memoryFiles(files));
  outcome(context, anchored.standing === 'against', headline({ name: 'against the log', verdict: anchored }));
  const refusal = await new LogClient(context.log)
    .anchor({ run: RUN.run, root, manifest })
    .catch((error: unknown) => error);
  if (!(refusal instanceof ClientError)) throw new Error('the log did not refuse the forgery');
  outcome(
    context,
    refusal.code === 'conflict',
    `REFUSED  sealing it as ${RUN.run}, even with the recorder's token: ${refusal.code}`,
  );
  return { root, consistent: alone.ok, verify: anchored.code, anchor: refusal.code };
}

async function runAgent(shop: Shop, options: RunOptions, refundedShare?: number): Promise<SealedRun> {
  const run = await startRun({ agent: 'support-agent', ...options });
  await supportAgent(run, shop, refundedShare);
  return run.seal();
}

function verify({ log }: Context, files: BundleFiles): Promise<Verdict> {
  return verifyBundle(files, { trust: parseTrustFile(log.trust), log: new HttpLogReader(log.url), ...RUN });
}

function describeCall(op: Op): string {
  const result = isCall(op) ? op.outcome.kind : `${op.disposition.toUpperCase()}: ${op.reason}`;
  return `${op.tool_name.padEnd(16)}${canonicalJson(op.request).padEnd(16)}${result}`;
}

/** The run without the steps that had a call refused, and with every number and hash made to fit. */
function forge({ meta, manifest, steps }: RunRecords): FormattedBundle {
  const kept = steps.filter(({ ops }) => ops.every(isCall));
  return formatBundle({
    agent: manifest!.agent,
    meta,
    steps: kept.map(({ step }, number) => ({ ...step, step: number })),
    ops: kept
      .flatMap(({ ops }, step) => ops.map((op) => ({ ...op, step })))
      .map((op, index) => ({ ...op, tool_call_idx: index })),
  });
}
