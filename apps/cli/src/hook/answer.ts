// The hook as an agent runs it. Nothing here may end in a crash, after which the agent would run the tool.
import { writeSync } from 'node:fs';
import { maskTokens } from '#anchor';
import {
  Hook,
  HookEventError,
  isRequest,
  PROTOCOLS,
  type AgentName,
  type Destination,
  type HookProtocol,
  type HookReply,
} from '#hooks';
import { tokenFromEnvironment } from '../flags/credentials.js';
import { CliError, describeFailure } from '../output/failure.js';
import { escapeControls, warn } from '../output/print.js';
import { refusePipes, type HookFlags } from './flags.js';

const TOKEN_VARIABLE = 'HOLDFAST_COLLECTOR_TOKEN';

export function describe(problem: unknown): string {
  if (problem instanceof HookEventError) return problem.message;
  return escapeControls(maskTokens(typeof problem === 'string' ? problem : describeFailure(problem).message));
}

export function answerEvent(
  agent: AgentName,
  flags: HookFlags,
  destination: () => Destination,
): Promise<void> {
  const isUnderPolicy = flags.collector !== undefined || flags.policy !== undefined;
  return answer(PROTOCOLS[agent], isUnderPolicy, destination);
}

/** The flags could not be read, so any word that may have been meant for a policy or a collector counts as one. */
export function answerWrongUse(
  agent: AgentName | undefined,
  args: readonly string[],
  error: unknown,
): Promise<void> {
  const isUnderPolicy = args.some((word) => /^\W*-[pc]|polic|collect|\.toml\s*$/i.test(word));
  const protocol = PROTOCOLS[agent ?? 'claude-code'];
  const failure = (input: unknown): HookReply => {
    if (agent && input !== undefined) return protocol.failure(input, describe(error), isUnderPolicy);
    // With no agent or no event, only the status is understood: 2 refuses a call in every protocol, and 1 is a warning.
    const status = input === undefined || (isUnderPolicy && isRequest(input)) ? 2 : 1;
    return { stdout: '', stderr: `holdfast: ${describe(error)}\n`, status };
  };
  return answer({ ...protocol, failure }, isUnderPolicy, () => {
    throw error;
  });
}

export function collectorToken(): string | undefined {
  refusePipes({}, [`${TOKEN_VARIABLE}_FILE`]);
  return tokenFromEnvironment(TOKEN_VARIABLE);
}

function answer(
  protocol: HookProtocol,
  isUnderPolicy: boolean,
  destination: () => Destination,
): Promise<void> {
  const explain = (error: unknown): string => {
    if (process.env.HOLDFAST_DEBUG && error instanceof Error) error.stack?.split('\n').forEach(warn);
    return describe(error);
  };
  const hook = new Hook({ protocol, isUnderPolicy, describe: explain, finish });
  process.on('uncaughtException', (error) => hook.fail(error));
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP'])
    process.on(signal, () => hook.fail(new CliError('interrupted', `the hook was stopped by ${signal}`)));
  if (process.stdin.isTTY) {
    const stderr =
      'holdfast: a coding agent runs this command; add --print-config for its settings, or see --help\n';
    finish({ stdout: '', stderr, status: 2 });
  }
  return hook.run(process.stdin, destination);
}

function finish({ stdout, stderr, status }: HookReply): never {
  write(2, stderr);
  // A verdict that the agent did not get must not pass for an "allow".
  process.exit(write(1, stdout) || !/"deny"|"ask"/.test(stdout) ? status : 2);
}

/** Past `process.stdout`, whose set-up costs more than the write. */
function write(descriptor: number, text: string): boolean {
  for (let rest = Buffer.from(text); rest.length > 0;) {
    try {
      rest = rest.subarray(writeSync(descriptor, rest));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') return false;
    }
  }
  return true;
}
