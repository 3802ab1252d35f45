import { Option, type Command } from 'commander';
import { examples, keyOption, logOption, trustOption } from '../flags/options.js';

/** An agent's event never gets here: the launcher gives it to a program of its own, and hook/arguments.ts has these flags too. */
export function addHook(program: Command): void {
  program
    .command('hook')
    .summary("gate and record a coding agent's tool calls")
    .description(
      "Reads one event of a coding agent on stdin, and answers in that agent's protocol. One conversation is one run. " +
        'Under a policy, or with a collector, a call that cannot be checked and recorded is refused. ' +
        'With --key or HOLDFAST_TOKEN runs are anchored in the background; problems there go to <dir>/.hooks/problems.log.',
    )
    .usage('<agent> (--out <dir> | --collector <url>) [options]')
    .argument('<agent>', 'claude-code, codex, gemini or cursor')
    .option('--out <dir>', 'record each conversation into <dir>/<its id>')
    .option('--collector <url>', 'send events to "holdfast collect", which has the policy and the credential')
    .option('--policy <toml>', 'the rules for tool calls (default: allow every call)')
    .option('--run-prefix <prefix>', 'name runs <prefix>/<id> in the log; a name is public for ever')
    .option('--hide', 'store commitments, and the values apart, to be disclosed or erased later')
    .addOption(logOption())
    .addOption(trustOption())
    .addOption(keyOption())
    .addOption(new Option('--print-config', "print the agent's settings for this hook").conflicts('seal'))
    .option('--seal', "seal and anchor the agent's open conversations now")
    .addOption(new Option('--background').hideHelp())
    .addHelpText(
      'after',
      examples(
        'holdfast hook claude-code --out runs --policy policy.toml --print-config',
        'holdfast hook codex --collector http://127.0.0.1:4318 --print-config',
        'holdfast hook codex --out runs --seal',
      ),
    )
    .action(async (agent: string, flags: Record<string, unknown>) =>
      (await import('../hook/run.js')).manageHook(agent, flags),
    );
}
