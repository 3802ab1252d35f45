import { isMark, LogUnavailableError } from '#anchor';

const matches = (entry, query) =>
  Object.entries(query).every(([name, value]) => [undefined, entry[name]].includes(value));

/**
 * A `LogReader` over a `MemoryLog`, which counts its `requests` and their `peak` number at once.
 * `proofOptions(index)` chooses the checkpoint that an entry is proved into.
 */
export function readerOf(log, proofOptions = (_index) => ({})) {
  const listed = [];
  const all = () => {
    while (listed.length < log.size) listed.push({ index: listed.length, entry: log.entry(listed.length) });
    return listed;
  };
  const receipt = (index) => (index < log.size ? log.receipt(index, proofOptions(index)) : undefined);
  let open = 0;
  const counted =
    (answer) =>
    async (...question) => {
      reader.requests++;
      reader.peak = Math.max(reader.peak, ++open);
      await new Promise((resolve) => setImmediate(resolve));
      open--;
      return answer(...question);
    };
  const reader = {
    requests: 0,
    peak: 0,
    findSeal: counted((query) =>
      receipt(all().find(({ entry }) => !isMark(entry) && matches(entry, query))?.index),
    ),
    listEntries: counted(({ after = -1, limit = 100, ...query }) => {
      const found = all().filter(({ index, entry }) => index > after && matches(entry, query));
      return {
        entries: found.slice(0, limit),
        next: found.length > limit ? found[limit - 1].index : undefined,
      };
    }),
    readEntry: counted(receipt),
    readConsistency: counted((from, to) => (to <= log.size ? log.consistency(from, to) : undefined)),
  };
  return reader;
}

const refuse = () => Promise.reject(new LogUnavailableError('log_unreachable', 'the log does not answer'));

export const unreachableLog = {
  findSeal: refuse,
  listEntries: refuse,
  readEntry: refuse,
  readConsistency: refuse,
};
