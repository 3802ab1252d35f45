import { LogUnavailableError, type LogReader } from '#anchor';

type Ask = <Answer>(question: (log: LogReader) => Promise<Answer>) => Promise<Answer>;

/** A reader that puts its questions through `ask`. A log found unreachable is not waited for again, bundle after bundle. */
export function untilOutage(ask: Ask): LogReader {
  let outage: LogUnavailableError | undefined;
  const askUnlessDown: Ask = async (question) => {
    if (outage !== undefined) throw outage;
    try {
      return await ask(question);
    } catch (error) {
      if (error instanceof LogUnavailableError && error.code === 'log_unreachable') outage = error;
      throw error;
    }
  };
  return {
    findSeal: (query) => askUnlessDown((log) => log.findSeal(query)),
    listEntries: (query) => askUnlessDown((log) => log.listEntries(query)),
    readEntry: (index) => askUnlessDown((log) => log.readEntry(index)),
    readConsistency: (from, to) => askUnlessDown((log) => log.readConsistency(from, to)),
  };
}
