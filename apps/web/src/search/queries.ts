import { normaliseDigest, RECORDER_NAME, RUN_NAME, type Entry, type EntryQuery } from '#anchor';
import { parseDecimal } from '#tlog';

/** A run's name alone is tried with at most this many recorders. */
export const MAX_GUESSED_RECORDERS = 8;

/** Above the longest recorder and run, however they are spaced. */
const MAX_LENGTH = 1000;

export interface Reading {
  readonly index?: number;
  readonly queries: readonly EntryQuery[];
  /** A run's name that came with no recorder. The log cannot be asked for that. */
  readonly bareRun?: string;
}

/** All that pasted text may mean. `a/b` is run b of recorder a, as the command line prints it, or else run a/b. */
export function readSearch(pasted: string): Reading {
  if (pasted.length > MAX_LENGTH) return { queries: [] };
  const text = pasted.replace(/\p{Cf}/gu, '').replace(/^[\s"'“”‘’`]+|[\s"'“”‘’`,]+$/g, '');
  const root = normaliseDigest(text.replace(/^(?:root\s|0x)/i, '').replace(/\s/g, ''));
  if (root !== undefined) return { queries: [{ root }] };

  const [, prefix, digits = ''] = /^(#|entry\s)?\s*([\d,]+)$/i.exec(text) ?? [];
  const index = parseDecimal(digits.replaceAll(',', ''));
  if (prefix !== undefined) return { index, queries: [] };

  const name = text.replace(/\s*\/\s*/g, '/');
  const [, recorder = '', run] = /^([^\s/]+)(?:(?:\s+|\/)(\S*))?$/.exec(name) ?? [];
  return {
    index,
    queries: queriesFor([recorder.toLowerCase()], run || undefined),
    bareRun: RUN_NAME.test(name) ? name : undefined,
  };
}

/** Where a run may be, going by some of the log's entries: under their recorders, and as they spell it. */
export function guessQueries(run: string, known: readonly Entry[]): EntryQuery[] {
  const alike = known.filter((entry) => entry.run?.toLowerCase() === run.toLowerCase());
  const recorders = [...new Set([...alike, ...known].map(({ recorder }) => recorder))];
  return queriesFor(recorders.slice(0, MAX_GUESSED_RECORDERS), run, alike[0]?.run);
}

/** Capitals count in a run's name, so it is tried as given, and without them. */
function queriesFor(recorders: readonly string[], run?: string, seenAs?: string): EntryQuery[] {
  const spellings = [...new Set([run, run?.toLowerCase(), seenAs ?? run])];
  return recorders
    .filter((recorder) => RECORDER_NAME.test(recorder))
    .flatMap((recorder) => spellings.map((run) => ({ recorder, run })))
    .filter(({ run }) => run === undefined || RUN_NAME.test(run));
}
