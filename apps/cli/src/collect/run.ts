import type { CollectorFlags } from '#collector';
import { tokenFromEnvironment, type RecorderClientOptions } from '../flags/credentials.js';
import type { TrustOptions } from '../flags/trust-file.js';
import { ExitStatus } from '../output/failure.js';
import { count, finish, warn, type OutputOptions } from '../output/print.js';
import { chooseLog } from '../record/flags.js';
import { nextStopSignal, shortPath } from '../setup/serve.js';

export interface CollectOptions extends CollectorFlags, RecorderClientOptions, TrustOptions, OutputOptions {}

export async function collect(options: CollectOptions): Promise<void> {
  const stopRequested = nextStopSignal();
  const log = chooseLog(options) || undefined;
  const token = tokenFromEnvironment('HOLDFAST_COLLECTOR_TOKEN');
  const approverToken = options.approver && tokenFromEnvironment('HOLDFAST_APPROVER_TOKEN');
  const { startCollector } = await import('#collector');
  const collector = await startCollector(options, { log, token, approverToken });
  const { url, out } = collector;
  const { policy, runPrefix, hide = false } = options;
  const lines = [
    `The collector is listening on ${url}${token === undefined ? '' : ', and asks for its token'}`,
    `  runs    ${shortPath(out)}`,
    `  policy  ${policy ?? 'none, so every call is allowed'}`,
    `  log     ${log?.url ?? 'none, so runs become bundles but are not anchored'}`,
    ...(hide ? ['  values  hidden, in each run that starts from now on'] : []),
  ];
  const json = { url, out, policy, runPrefix, hide, log: log?.url ?? null, needsToken: token !== undefined };
  finish({ json, lines }, options);

  await stopRequested;
  const { pending, failed } = await collector.close();
  if (pending > 0)
    warn(
      `not anchored yet: ${count(pending, 'sealed run')}; the next start on ${shortPath(out)} tries again`,
    );
  if (failed > 0) warn(`${count(failed, 'run')} could not be finished; the lines above say why`);
  // There may be no next start.
  if (options.sealOnExit && pending + failed > 0) process.exitCode = ExitStatus.couldNotTell;
}
