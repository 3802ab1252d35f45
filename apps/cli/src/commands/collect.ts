import { Option, type Command } from 'commander';
import type { CollectOptions } from '../collect/run.js';
import {
  examples,
  jsonOption,
  keyOption,
  logOption,
  numberBetween,
  timeoutOption,
  trustOption,
} from '../flags/options.js';

const DAY = 86_400;

export function addCollect(program: Command): void {
  program
    .command('collect')
    .summary('gate and record agents in any language, over HTTP')
    .description(
      'Runs the recorder as a service until SIGINT or SIGTERM. Agents reach it through its run API, OpenTelemetry or ' +
        '"holdfast hook", and never hold the credential. With --key or HOLDFAST_TOKEN each run is anchored as it goes. ' +
        'Set HOLDFAST_COLLECTOR_TOKEN to make clients send that token.',
    )
    .requiredOption('--out <dir>', 'the folder for all runs')
    .option('--port <number>', 'the port; 0 picks a free one (default: HOLDFAST_COLLECTOR_PORT, else 4318)')
    .option(
      '--host <address>',
      'the address to listen on; any but loopback needs a token (default: HOLDFAST_COLLECTOR_HOST, else 127.0.0.1)',
    )
    .option('--policy <toml>', 'the rules for tool calls (default: allow every call)')
    .option('--run-prefix <prefix>', 'log the run in <dir>/<name> as <prefix>/<name>')
    .addOption(
      new Option('--marks <mode>', 'whether a call waits until the log has its request')
        .choices(['background', 'wait', 'require'])
        .default('background'),
    )
    .option(
      '--approver <url>',
      'who decides an "ask"; it is sent HOLDFAST_APPROVER_TOKEN (default: block the call)',
    )
    .option(
      '--approver-timeout <seconds>',
      'block a call that is undecided for this long',
      numberBetween(0.1, 300),
      120,
    )
    .option('--idle <seconds>', 'seal a trace this long after its last span', numberBetween(0, DAY), 10)
    .option(
      '--abandon-after <seconds>',
      'seal any other run as abandoned after this long with no request',
      numberBetween(0.1, 365 * DAY),
      DAY / 4,
    )
    .option(
      '--max-open-runs <number>',
      'refuse new runs while this many are open',
      numberBetween(1, 100_000),
      2000,
    )
    .option(
      '--seal-on-exit',
      'when stopped, seal open runs as abandoned (default: keep them for the next start)',
    )
    .option('--hide', 'store commitments, and the values apart, to be disclosed or erased later')
    .addOption(logOption())
    .addOption(trustOption())
    .addOption(keyOption())
    .addOption(timeoutOption(3))
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'holdfast collect --out runs',
        'holdfast collect --out runs --policy policy.toml --run-prefix desk/payments',
      ),
    )
    .action(async (options: CollectOptions) => (await import('../collect/run.js')).collect(options));
}
