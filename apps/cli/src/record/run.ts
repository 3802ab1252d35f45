import { McpSession, recoverKilledRuns, type Recovery, type RemoteAddress, type StartedRun } from '#mcp';
import { anchorCommand, Capturer, type SealedRun } from '#recorder';
import { describeFailure, ExitStatus, worstExitStatus } from '../output/failure.js';
import { count, warn as print } from '../output/print.js';
import { chooseLog, labelsOf, secretsOf, serverOf, type RecordFlags } from './flags.js';

type Warn = (message: string) => void;

export async function record(command: readonly string[], flags: RecordFlags): Promise<void> {
  const server = serverOf(command, flags);
  const secrets = [...secretsOf(flags), ...('url' in server ? server.secrets : [])];
  const capturer = new Capturer(undefined, secrets);
  try {
    await recordSession(server, flags, secrets, capturer);
  } catch (error) {
    // It is about to be printed, and may quote the server's command.
    if (error instanceof Error) {
      error.stack &&= capturer.name(error.stack);
      error.message = capturer.name(error.message);
    }
    throw error;
  }
}

async function recordSession(
  server: readonly string[] | RemoteAddress,
  flags: RecordFlags,
  secrets: readonly string[],
  capturer: Capturer,
): Promise<void> {
  const { out, run: name, runPrefix, policy, replay, marks, hide } = flags;
  const warn: Warn = (message) => print(capturer.name(message));
  const log = chooseLog(flags);
  let recovering: Promise<void> | undefined;
  const onStart = ({ run, folder }: StartedRun): void => {
    warn(
      `recording into ${folder}, ${run.name === undefined ? 'without anchoring' : `as the run ${run.name}`}`,
    );
    if (run.logError) warn(`the log has not opened the run yet: ${run.logError.message}`);
    if (runPrefix !== undefined) recovering = reportRecoveries(recoverKilledRuns(folder, { log }), warn);
  };
  const session = await McpSession.start({
    server,
    client: { input: process.stdin, output: process.stdout, stderr: process.stderr },
    run: { out, name, runPrefix, policy, replay, marks, hide, log, secrets, labels: labelsOf(flags) },
    capturer,
    onStart,
    warn,
  });

  const { started, serverFailure, error } = await session.relay();
  const failure = error === undefined ? serverFailure : describeFailure(error).message;
  if (failure !== undefined) warn(failure);
  // The seal does not wait for the server, since the client soon kills this process.
  const [status] = await Promise.all([seal(started, warn), session.stopServer(), recovering]);
  await session.flush();
  // The exit code is set already if answers could not be written.
  const isClean = failure === undefined && !process.exitCode;
  process.exit(worstExitStatus([status, isClean ? ExitStatus.ok : ExitStatus.couldNotTell]));
}

async function seal(started: StartedRun | undefined, warn: Warn): Promise<ExitStatus> {
  if (started === undefined) {
    warn('the client only probed the server, so there is no run');
    return ExitStatus.ok;
  }
  const { run } = started;
  if (run.logError) warn(`the run's latest mark is not in the log: ${run.logError.message}`);
  try {
    return report(await run.seal({ graceMs: 0 }), warn);
  } catch (error) {
    const { message, exitStatus } = describeFailure(error);
    warn(message);
    return exitStatus;
  }
}

function report({ folder, root, calls, anchoring, replay }: SealedRun, warn: Warn): ExitStatus {
  warn(
    `sealed ${folder}: ${count(calls, 'call')}, root ${root}${anchoring.status === 'off' ? '; it is not anchored' : ''}`,
  );
  if (anchoring.status === 'anchored') warn(`anchored; the receipt is ${anchoring.receiptPath}`);
  if (anchoring.status === 'failed') warn(anchoring.message);
  if (replay) {
    warn(
      replay.faithful
        ? 'the replay has the root of its original, which was not checked against a log'
        : 'the replay drifted; "holdfast drift" shows where',
    );
  }
  if (replay?.faithful === false) return ExitStatus.checkFailed;
  return anchoring.status === 'failed' ? describeFailure(anchoring.error).exitStatus : ExitStatus.ok;
}

async function reportRecoveries(recoveries: AsyncIterable<Recovery>, warn: Warn): Promise<void> {
  for await (const recovery of recoveries) {
    const { folder } = recovery;
    if ('error' in recovery) {
      warn(`cannot recover ${folder}: ${recovery.error.message}`);
      continue;
    }
    const { name, marks, unfinished } = recovery.recovered;
    warn(`${folder} was left unsealed, and is now a bundle`);
    if ('message' in marks) warn(marks.message);
    else if (name !== undefined) warn(`to seal it: ${anchorCommand(folder, name)}`);
    if (unfinished.length > 0)
      warn(`it records ${count(unfinished.length, 'unfinished call')} as dropped; such a tool may have run`);
  }
}
