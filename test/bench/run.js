// `npm run bench`. docs/performance.md gives the method.
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Argument, InvalidArgumentError, program } from 'commander';
import { Bench } from './bench.js';
import { describeMachine } from './machine.js';
import { DEFAULT_SUITES, LONG_SUITES } from './suites/index.js';

const SUITES = { ...DEFAULT_SUITES, ...LONG_SUITES };

const between = (least, most) => (text) => {
  const value = Number(text.replaceAll(/[,_]/g, ''));
  if (value >= least && value <= most) return value;
  throw new InvalidArgumentError(`It must be a number from ${least} to ${most}.`);
};

program
  .name('npm run bench --')
  .description(
    'Measures Holdfast beside its peers. Progress goes to standard error, Markdown to standard output.',
  )
  .addArgument(
    new Argument('[suite...]', 'the default is all but scale and audit').choices(Object.keys(SUITES)),
  )
  .option('--seconds <n>', 'the length of each measurement', between(1, 600), 5)
  .option('--rounds <n>', 'how often systems that are compared take turns', between(1, 25), 3)
  .option(
    '--entries <n>',
    'the size of the log in `scale` and `audit`',
    between(100_000, 50_000_000),
    10_000_000,
  )
  .option('--no-peers', 'leave out Tessera and Trillian')
  .parse();

// All stores lie in one folder, so that an interrupted run leaves no gigabytes behind. Postgres may run as another user.
const folder = (process.env.TMPDIR = mkdtempSync(join(tmpdir(), 'holdfast-bench-')));
chmodSync(folder, 0o711);
function exit(status) {
  // After the hooks that end the servers.
  process.once('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  process.exit(status);
}
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => exit(130));

// Standard output is for the Markdown alone.
globalThis.console = new console.Console(process.stderr);

const bench = new Bench(program.opts());
const chosen = program.args.length > 0 ? program.args : Object.keys(DEFAULT_SUITES);
try {
  describeMachine(bench);
  for (const [name, suite] of Object.entries(SUITES))
    if (chosen.includes(name)) await bench.scope(() => suite(bench));
} catch (error) {
  console.error(error);
  bench.report.failed = true;
}
if (bench.report.failed) console.error('Something failed, so these figures do not stand.');
process.stdout.write(`${bench.report.toString()}\n`, () => exit(Number(bench.report.failed)));
