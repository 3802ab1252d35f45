import { LogUnavailableError, type LogReader } from '#anchor';
import type { TrustedLog, Trust } from '#tlog';
import type { DatedReader } from '#verify';
import { urlOfLog, type LogOptions } from '../flags/log-url.js';
import { timeoutMsOf, type TimeoutOptions } from '../flags/options.js';
import type { MirrorOrLog } from './mirror-or-log.js';

/** The reader of each trusted log. One URL has one reader. */
export function logReaders(
  options: LogOptions & TimeoutOptions,
  trust: Trust,
): (log: TrustedLog) => LogReader | undefined {
  const readers = new Map<string, LogReader>();
  return (log) => {
    const url = urlOfLog(options, trust, log);
    if (url === undefined) return undefined;
    if (!readers.has(url)) readers.set(url, lazyReader(url, trust, timeoutMsOf(options)));
    return readers.get(url);
  };
}

/** The HTTP client is loaded by the first request. A log found unreachable is not waited for again, bundle after bundle. */
function lazyReader(url: string, trust: Trust, timeoutMs?: number): DatedReader {
  let reader: Promise<MirrorOrLog> | undefined;
  let outage: LogUnavailableError | undefined;
  const ask = async <Answer>(question: (log: LogReader) => Promise<Answer>): Promise<Answer> => {
    if (outage !== undefined) throw outage;
    reader ??= import('./mirror-or-log.js').then(({ MirrorOrLog }) => new MirrorOrLog(url, trust, timeoutMs));
    try {
      return await (await reader).ask(question);
    } catch (error) {
      if (error instanceof LogUnavailableError && error.code === 'log_unreachable') outage = error;
      throw error;
    }
  };
  return {
    findSeal: (query) => ask((log) => log.findSeal(query)),
    listEntries: (query) => ask((log) => log.listEntries(query)),
    readEntry: (index) => ask((log) => log.readEntry(index)),
    readConsistency: (from, to) => ask((log) => log.readConsistency(from, to)),
    mirrorExtent: async () => (await reader)?.mirrorExtent(),
  };
}
