import { LogUnavailableError, type LogReader } from '#anchor';
import type { TrustedLog } from '#tlog';
import { chosenLogUrl, type LogOptions } from '../log-url.js';

/** For each trusted log, the reader of the log that the user named or else of its own URL. One URL has one reader. */
export function logReaders(options: LogOptions): (log: TrustedLog) => LogReader | undefined {
  const readers = new Map<string, LogReader>();
  return (log) => {
    const url = chosenLogUrl(options) ?? log.url;
    if (url === undefined) return undefined;
    if (!readers.has(url)) readers.set(url, lazyReader(url));
    return readers.get(url);
  };
}

/** The HTTP client is loaded by the first request. A log found unreachable is not waited for again, bundle after bundle. */
function lazyReader(url: string): LogReader {
  let reader: Promise<LogReader> | undefined;
  let outage: LogUnavailableError | undefined;
  const ask = async <Answer>(question: (log: LogReader) => Promise<Answer>): Promise<Answer> => {
    if (outage !== undefined) throw outage;
    reader ??= import('#client').then(({ HttpLogReader }) => new HttpLogReader(url));
    try {
      return await question(await reader);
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
  };
}
