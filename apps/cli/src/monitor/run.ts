import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { checkRecorderName } from '#client';
import { Monitor, Webhook } from '#monitor';
import { CliError, ExitStatus } from '../failure.js';
import { logFilesAt } from '../log-files.js';
import { requireLogUrl, type LogOptions } from '../log-url.js';
import { fromEnvironment } from '../options.js';
import { warn, type OutputOptions } from '../output.js';
import { Progress } from '../progress.js';
import { nextStopSignal } from '../setup/serve.js';
import { requireTrustFile, type TrustOptions } from '../trust-file.js';
import { finishOnce, printAlerts, remarksOf, summaryOf } from './report.js';

export interface MonitorFlags extends LogOptions, TrustOptions, OutputOptions {
  readonly state: string;
  readonly once?: boolean;
  readonly interval: number;
  readonly watch?: readonly string[];
  readonly webhook?: readonly string[];
  readonly maxOpen: number;
  readonly maxStall: number;
}

export async function monitor(flags: MonitorFlags): Promise<void> {
  const trust = requireTrustFile(flags);
  const watched = new Set(flags.watch?.map((name) => name.trim().toLowerCase()));
  watched.forEach((name) => checkRecorderName(name));
  const stop = new AbortController();
  const { signal } = stop;
  setMaxListeners(0, signal);
  void nextStopSignal().then(() => stop.abort());

  let progress: { size: number; scanned: number; counter: Progress } | undefined;
  const running = await Monitor.open({
    folder: flags.state,
    log: logFilesAt(requireLogUrl(flags, trust), signal),
    trust,
    watched,
    webhook: webhookOf(flags),
    maxOpenMs: flags.maxOpen * 1000,
    maxStallMs: flags.maxStall * 1000,
    signal,
    onProgress(scanned, size) {
      if (progress?.size !== size)
        progress = { size, scanned: 0, counter: new Progress('checking entries', size) };
      progress.counter.advance(scanned - progress.scanned);
      progress.scanned = scanned;
    },
    ...(!(flags.once && flags.json) && {
      print(alerts) {
        progress?.counter.clear();
        return printAlerts(alerts, flags);
      },
    }),
  });
  try {
    if (flags.once) await finishOnce(await running.poll(), running.unprinted, flags);
    else await follow(running, flags, signal);
  } catch (error) {
    if (!signal.aborted) throw error;
    if (flags.once) {
      throw new CliError(
        'interrupted',
        'stopped before the end; the next run goes on',
        ExitStatus.couldNotTell,
      );
    }
    process.exitCode = running.findings.length > 0 ? ExitStatus.against : ExitStatus.holds;
  } finally {
    // A failed scan leaves requests in flight.
    stop.abort();
    await running.close();
  }
}

/** Ends only by throwing. What has not changed since the last poll is not said again. */
async function follow(running: Monitor, { interval }: MonitorFlags, signal: AbortSignal): Promise<never> {
  let said: string[] | undefined;
  for (;;) {
    const report = await running.poll();
    const remarks = remarksOf(report);
    const isNews = said === undefined || (said.length > 0 && remarks.length === 0);
    remarks.filter((remark) => !said?.includes(remark)).forEach(warn);
    if (isNews) warn(summaryOf(report));
    said = remarks;
    await sleep(interval * 1000, undefined, { signal });
  }
}

function webhookOf({ webhook = [] }: MonitorFlags): Webhook | undefined {
  if (webhook.length > 1)
    throw new CliError('usage', '--webhook is given twice, and a monitor posts to one URL');
  const url = webhook[0] ?? fromEnvironment('HOLDFAST_WEBHOOK');
  return url === undefined ? undefined : new Webhook(url);
}
