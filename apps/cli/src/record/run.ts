import { loadPolicy, type LogOptions, type RunOptions, type SealedRun } from '#recorder';
import { describeFailure, ExitStatus, worstExitStatus } from '../output/failure.js';
import { chosenLogUrl } from '../flags/log-url.js';
import { fromEnvironment } from '../flags/options.js';
import { count, warn } from '../output/print.js';
import { recorderSettings, type RecorderClientOptions } from '../flags/recorder-settings.js';
import { requireTrust, type TrustOptions } from '../flags/trust-file.js';
import { writeLine } from './lines.js';
import { recoverEarlierRuns, startInPlace, type PlaceFlags } from './place.js';
import { ServerProcess } from './server-process.js';
import { runSession } from './session.js';
import { within } from './within.js';

export interface RecordFlags
  extends PlaceFlags, RecorderClientOptions, TrustOptions, Pick<RunOptions, 'policy' | 'replay' | 'marks'> {}

/** How long a client that has stopped reading may keep the last lines waiting. */
const FLUSH_MS = 5000;

export async function record([command, ...args]: readonly string[], flags: RecordFlags): Promise<void> {
  const { policy, replay, marks } = flags;
  const log = chooseLog(flags);
  const settings = {
    policy,
    // Before the server starts, which it does before the run: a mistyped command would leave that open for ever.
    loadedPolicy: policy === undefined ? undefined : loadPolicy(policy),
    replay,
    marks,
    log,
    agent: replay === undefined ? 'mcp' : undefined,
  };
  // Every further signal is ignored: a client sends SIGTERM to a seal that is under way.
  const signalled = new Promise<string>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, resolve);
  });
  const server = await ServerProcess.start(command!, args);
  const { run, folder } = await startInPlace(flags, settings).catch(async (error: unknown) => {
    await server.stop(Promise.resolve());
    throw error;
  });
  warn(
    `recording into ${folder}, ${run.name === undefined ? 'without anchoring' : `as the run ${run.name}`}`,
  );
  if (run.logError) warn(`the log has not opened the run yet: ${run.logError.message}`);
  const recovering =
    flags.runPrefix === undefined ? undefined : recoverEarlierRuns(flags.out, folder, settings);

  const { trouble, drained } = await runSession(run, server, signalled);
  if (trouble !== undefined) warn(trouble);
  if (run.logError) warn(`the run's latest mark is not in the log: ${run.logError.message}`);
  // The seal does not wait for the server: the client's patience is short.
  const [status] = await Promise.all([
    run.seal({ graceMs: 0 }).then(report, reportFailure),
    server.stop(signalled),
    recovering,
  ]);
  const flushed = drained.then(() =>
    Promise.all([writeLine(process.stdout, ''), writeLine(process.stderr, '')]),
  );
  await within(FLUSH_MS, flushed, signalled);
  // The exit code is set already if answers could not be written.
  const isClean = trouble === undefined && !process.exitCode;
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
