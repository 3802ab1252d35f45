import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { cleanEnvironment } from '../../support/log-process.js';
import { figure } from '../report.js';
import { startHoldfast } from '../systems/holdfast.js';

const CALLS = 100_000;
/** For each kind of marks, the calls of the one run that 500 runs of 100 are compared with. */
const LONE_CALLS = { background: 50_000, require: 5000 };

export async function recorder({ report, options }) {
  const ways = ['appendFile', 'write', 'tool', 'wrap'];
  const [appended, written, tool, wrap] = await medians(
    options.rounds,
    'callMicros',
    ways.map((way) => () => measure('recorded-run.js', [way, CALLS])),
  );
  const against = (way, recorded, baseline, { callMicros }) =>
    report.ratio(`A 1 kB call through ${way} against ${baseline}`, recorded.callMicros, callMicros, ' µs');
  against('`run.tool`', tool, '`JSON.stringify` and `appendFileSync`', appended);
  against('`run.tool`', tool, '`JSON.stringify` and a write to an open file', written);
  against('`run.wrap`', wrap, '`JSON.stringify` and `appendFileSync`', appended);
  report.value('Recording and sealing 100,000 calls: memory', ' MB', tool.megabytes);
  report.value('Sealing, for each call', ' µs', tool.sealMicros);
}

export async function runs(bench) {
  const { report, options } = bench;
  const { log } = await startHoldfast(bench);
  for (const [marks, loneCalls] of Object.entries(LONE_CALLS)) {
    const load = (count, calls) => async () => {
      const result = await measure('concurrent-runs.js', [marks, count, calls], log.env);
      report.failed ||= result.refused + result.unanchored > 0;
      report.row('Anchored runs in one process', {
        Marks: marks,
        Runs: `${count} × ${calls}`,
        'Calls/s': figure(result.rate),
        'Peak memory (MB)': figure(result.megabytes),
        Refused: result.refused,
        'Not anchored': result.unanchored,
      });
      return result;
    };
    const [many, one] = await medians(options.rounds, 'rate', [load(500, 100), load(1, loneCalls)]);
    report.ratio(`500 runs of 100 calls against one run, marks \`${marks}\``, many.rate, one.rate, '/s');
    report.value(`500 runs of 100 calls, marks \`${marks}\`: memory`, ' MB', many.megabytes);
  }
}

/** The sides take turns, round after round. Gives each one's round with the median `key`. */
async function medians(rounds, key, sides) {
  const results = sides.map(() => []);
  for (let round = 0; round < rounds; round++)
    for (const [i, side] of sides.entries()) results[i].push(await side());
  return results.map((all) => all.toSorted((a, b) => a[key] - b[key])[Math.floor(rounds / 2)]);
}

/** Runs the script in a folder of its own, which `afterwards` may look at and add to the result. */
export async function measure(script, args, env, afterwards) {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-bench-'));
  try {
    const command = [join(import.meta.dirname, '..', script), folder, ...args.map(String)];
    const { stdout } = await promisify(execFile)(process.execPath, command, {
      env: { ...cleanEnvironment(), ...env },
    });
    return { ...JSON.parse(stdout), ...(await afterwards?.(folder)) };
  } finally {
    rmSync(folder, { recursive: true });
  }
}
