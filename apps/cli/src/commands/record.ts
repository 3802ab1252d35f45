import { Option, type Command } from 'commander';
import {
  examples,
  keyOption,
  logOption,
  RepeatableOption,
  timeoutOption,
  trustOption,
} from '../flags/options.js';
import type { RecordFlags } from '../record/flags.js';

export function addRecord(program: Command): void {
  program
    .command('record')
    .summary("gate and record an MCP client's tool calls")
    .description(
      'Stands between an MCP client on stdio and its server, which it runs or reaches at --url. ' +
        'Each tool call passes the policy and is recorded; ' +
        'other messages pass untouched. The run is sealed when either side ends, or on SIGINT or SIGTERM. ' +
        'With --key or HOLDFAST_TOKEN it is anchored as it goes.',
    )
    .usage('--out <dir> [options] (--url <url> | -- <server command...>)')
    .argument('[server command...]', 'the MCP server, and its arguments')
    .requiredOption(
      '--out <dir>',
      "the bundle's folder, new or empty; with --run-prefix, the folder for all runs",
    )
    // Repeatable only so that a second one is refused in words that do not quote it.
    .addOption(new RepeatableOption('--url <url>', 'a remote MCP server that speaks Streamable HTTP'))
    .addOption(
      new RepeatableOption(
        '--header-from-env <name=variable>',
        "send --url this header, with the variable's value, which is kept secret; repeat it for several",
      ),
    )
    .option('--policy <toml>', 'the rules for tool calls (default: allow every call)')
    .addOption(
      new Option('--run <name>', 'name the one run; a name is public for ever').conflicts('runPrefix'),
    )
    .option('--run-prefix <prefix>', 'record each start into <dir>/<time>, as the run <prefix>/<time>')
    .option('--replay <bundle>', "answer tool calls from this bundle, its policy's refusals too")
    .addOption(
      new Option('--marks <mode>', 'whether a call waits until the log has its request')
        .choices(['background', 'wait', 'require'])
        .default('background'),
    )
    .addOption(
      new RepeatableOption(
        '--secret-from-env <variable>',
        "keep this variable's value out of the bundle and stderr; repeat it for several",
      ),
    )
    .option('--hide', 'store commitments, and the values apart, to be disclosed or erased later')
    .addOption(
      new RepeatableOption('--label <key=value>', 'a label to find the run by; repeat it for several'),
    )
    .addOption(logOption())
    .addOption(trustOption())
    .addOption(keyOption())
    // MCP's TypeScript client kills its server four seconds after closing its input.
    .addOption(timeoutOption(3))
    .addHelpText(
      'after',
      examples(
        'holdfast record --out my-run --policy policy.toml -- node server.js',
        'holdfast record --out runs --run-prefix desk/payments -- uvx payments-server',
        'holdfast record --out my-run --url https://mcp.example/mcp --header-from-env Authorization=MCP_AUTH',
        'holdfast record --out again --replay my-run -- node server.js',
      ),
    )
    .action(async (command: string[], flags: RecordFlags) =>
      (await import('../record/run.js')).record(command, flags),
    );
}
