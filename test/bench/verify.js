// Times the built `holdfast verify`, offline from a receipt. Run `npm run build`, then `node test/bench/verify.js`.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { formatEntry, formatReceipt } from '#anchor';
import { inspectBundle } from '#bundle';
import { folderFiles } from '#bundle/node';
import { formatVerifierKey, generateSignerKey, leafHash, parseSignerKey, signCheckpoint } from '#tlog';
import { cleanEnvironment, HOLDFAST_BIN } from '../support/log-process.js';
import { makeBundle } from '../support/make-bundle.js';

const EXAMPLE = join(import.meta.dirname, '../../examples/refund-run');
const PRINT_USAGE = `data:text/javascript,process.on('exit', () => console.error(JSON.stringify(process.resourceUsage())))`;

/** Prints two tables and returns their rows. Times are medians, of `starts` runs and of `repeats` runs. */
export async function benchmarkVerify({ sizes = [10_000, 100_000, 200_000], starts = 21, repeats = 3 } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-bench-'));
  try {
    const verifyExample = verifyCommand(folder, EXAMPLE, await inspectBundle(folderFiles(EXAMPLE)));
    // In turns, so that both meet the same noise.
    const pairs = Array.from({ length: starts }, () => [node(['-e', '0']).ms, node(verifyExample).ms]);
    const [bare, small] = [0, 1].map((i) => median(pairs.map((pair) => pair[i])));
    const start = {
      'node -e 0 (ms)': round(bare),
      'verify the example (ms)': round(small),
      ratio: round(small / bare, 2),
    };
    console.table([start]);

    const large = sizes.map((calls) => measureLargeRun(folder, calls, repeats));
    console.table(large);
    return { start, large };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function measureLargeRun(folder, calls, repeats) {
  const bundle = join(folder, `${calls}-calls`);
  const command = verifyCommand(folder, bundle, makeBundle(bundle, { calls }));
  const runs = Array.from({ length: repeats }, () => node(['--import', PRINT_USAGE, ...command]));
  const usages = runs.map(({ stderr }) => JSON.parse(stderr.trim().split('\n').at(-1)));
  const ms = median(runs.map((run) => run.ms));
  const bytes = readdirSync(bundle).reduce((sum, name) => sum + statSync(join(bundle, name)).size, 0);
  return {
    calls,
    'size (MB)': round(bytes / 1e6),
    'time (s)': round(ms / 1e3, 2),
    'CPU (s)': round(median(usages.map((usage) => usage.userCPUTime + usage.systemCPUTime)) / 1e6, 2),
    'µs a call': round((ms * 1e3) / calls),
    'peak memory (MB)': round((Math.max(...usages.map((usage) => usage.maxRSS)) * 1024) / 1e6, 0),
  };
}

/** The seconds that `verify` takes for a bundle, from start to exit. */
export async function timeVerify(folder, bundle) {
  return node(verifyCommand(folder, bundle, await inspectBundle(folderFiles(bundle)))).ms / 1e3;
}

/** Seals the bundle in a log of one entry, and gives the arguments that verify it. */
function verifyCommand(folder, bundle, { root, manifestHash }) {
  const key = parseSignerKey(generateSignerKey('bench.example/log'));
  const entry = { time: Date.now(), recorder: 'bench', run: 'run', root, manifest: manifestHash };
  const checkpoint = signCheckpoint({ size: 1, hash: leafHash(formatEntry(entry)) }, key);
  const [trust, receipt] = [join(folder, 'trust.txt'), join(folder, 'run.tlog-proof')];
  writeFileSync(trust, `log ${formatVerifierKey(key)}\nquorum none\n`);
  writeFileSync(receipt, formatReceipt({ index: 0, entry, inclusion: [], checkpoint }));
  return [HOLDFAST_BIN, 'verify', bundle, '--offline', '--trust', trust, '--receipt', receipt];
}

function node(args) {
  // Both variables slow bare Node's start, which would flatter the ratio.
  const env = { ...cleanEnvironment(), NODE_EXTRA_CA_CERTS: undefined, NODE_OPTIONS: undefined };
  const start = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { env, encoding: 'utf8' });
  if (status !== 0) throw new Error(`node ${args.join(' ')} exited with ${status}: ${stdout}${stderr}`);
  return { ms: performance.now() - start, stderr };
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const round = (value, digits = 1) => Number(value.toFixed(digits));

if (process.argv[1] === import.meta.filename) await benchmarkVerify();
