// `npm run bench`. docs/performance.md gives the method.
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
    new Argument('[suite...]', 'the default is all but the long ones').choices(Object.keys(SUITES)),
  )
  .option('--seconds <n>', 'the length of each measurement', between(1, 600), 6)
  .option('--entries <n>', 'the size that `scale` grows the log to', between(100_000, 50_000_000), 10_000_000)
  .option('--no-peers', 'leave out Tessera and Trillian')
  .parse();

// An interrupt unwinds through the exit hooks, which end every process that was started.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(130));

// Standard output is for the Markdown alone.
globalThis.console = new console.Console(process.stderr);

const bench = new Bench(program.opts());
const chosen = program.args.length > 0 ? program.args : Object.keys(DEFAULT_SUITES);
try {
  describeMachine(bench);
  for (const [name, suite] of Object.entries(SUITES))
    if (chosen.includes(name)) await bench.scope(() => suite(bench));
} finally {
  process.stdout.write(`${bench.report.toString()}\n`);
}
if (bench.report.failed) {
  console.error('Some requests failed, so these figures do not stand. See the column "Failures".');
  process.exitCode = 1;
}
