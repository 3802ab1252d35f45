import { McpSession, recoverKilledRuns, type Recovery } from '#mcp';
import { anchorCommand, type LogOptions, type RunOptions, type SealedRun } from '#recorder';
import { recorderSettings, type RecorderClientOptions } from '../flags/credentials.js';
import { chosenLogUrl } from '../flags/log-url.js';
import { fromEnvironment } from '../flags/options.js';
import { requireTrust, type TrustOptions } from '../flags/trust-file.js';
import { describeFailure, ExitStatus, worstExitStatus } from '../output/failure.js';
import { count, warn } from '../output/print.js';

export interface RecordFlags
  extends RecorderClientOptions, TrustOptions, Pick<RunOptions, 'out' | 'policy' | 'replay' | 'marks'> {
  readonly run?: string;
  readonly runPrefix?: string;
}

export async function record(command: readonly string[], flags: RecordFlags): Promise<void> {
  const { out, run: name, runPrefix, policy, replay, marks } = flags;
  const log = chooseLog(flags);
  const session = await McpSession.start({
    command,
    client: { input: process.stdin, output: process.stdout },
    run: { out, name, runPrefix, policy, replay, marks, log },
    warn,
  });
  const { run, folder } = session;
  warn(
    `recording into ${folder}, ${run.name === undefined ? 'without anchoring' : `as the run ${run.name}`}`,
  );
  if (run.logError) warn(`the log has not opened the run yet: ${run.logError.message}`);
  const recovering =
    runPrefix === undefined ? undefined : reportRecoveries(recoverKilledRuns(folder, { log }));

  const { serverFailure, error } = await session.relay();
  const failure = error === undefined ? serverFailure : describeFailure(error).message;
  if (failure !== undefined) warn(failure);
  if (run.logError) warn(`the run's latest mark is not in the log: ${run.logError.message}`);
  // The seal does not wait for the server, since the client soon kills this process.
  const [status] = await Promise.all([
    run.seal({ graceMs: 0 }).then(report, reportFailure),
    session.stopServer(),
    recovering,
  ]);
  await session.flush(process.stderr);
  // The exit code is set already if answers could not be written.
  const isClean = failure === undefined && !process.exitCode;
  process.exit(worstExitStatus([status, isClean ? ExitStatus.ok : ExitStatus.couldNotTell]));
}

/** A trust file alone is the setting of one who verifies. A replay has its original's root, so it is anchored only on request. */
function chooseLog(flags: RecordFlags): LogOptions | false {
  const named = (flags.run ?? flags.runPrefix) !== undefined;
  const demanded = (flags.log ?? flags.trust ?? flags.key) !== undefined || flags.marks !== 'background';
  const credential = ['HOLDFAST_TOKEN', 'HOLDFAST_TOKEN_FILE', 'HOLDFAST_KEY'].find((name) =>
    fromEnvironment(name),
  );
  const hint = credential ?? chosenLogUrl(flags) ?? fromEnvironment('HOLDFAST_TRUST');
  const implied = named ? hint !== undefined : credential !== undefined && flags.replay === undefined;
  return (demanded || implied) && recorderSettings(flags, requireTrust(flags));
}

function report({ folder, root, calls, anchoring, replay }: SealedRun): ExitStatus {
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

function reportFailure(error: unknown): ExitStatus {
  const { message, exitStatus } = describeFailure(error);
  warn(message);
  return exitStatus;
}

async function reportRecoveries(recoveries: AsyncIterable<Recovery>): Promise<void> {
  for await (const recovery of recoveries) {
    const { folder } = recovery;
    if ('error' in recovery) {
      warn(`cannot recover ${folder}: ${recovery.error.message}`);
      continue;
    }
    const { name, marks, unfinished, journalPath } = recovery.recovered;
    warn(`${folder} was left unsealed, and is now a bundle`);
    if ('message' in marks) warn(marks.message);
    else if (name !== undefined) warn(`to seal it: ${anchorCommand(folder, name)}`);
    if (unfinished.length > 0)
      warn(`it lacks ${count(unfinished.length, 'unfinished call')}; see ${journalPath}`);
  }
}
