import { normaliseDigest, RECORDER_NAME, RUN_NAME, type EntryQuery } from '#anchor';
import { parseDecimal } from '#tlog';

/** Above the longest recorder and run, however they are spaced. */
const MAX_LENGTH = 1000;
const WHOLE_ROOT = /(?<![\da-f])[\da-f]{64}(?![\da-z])/gi;
/** What people and programs put in front of a root. */
const ROOT_PREFIX = /^\W*(?:(?:root|blake3|0x)\W*)*/i;

export interface Reading {
  readonly index?: number;
  readonly queries: readonly EntryQuery[];
}

/** All that pasted text may mean. `a/b` is run b of recorder a, as the command line prints it, and also run a/b. */
export function readSearch(pasted: string): Reading {
  if (pasted.length > MAX_LENGTH) return { queries: [] };
  const seen = pasted.replace(/\p{Cf}/gu, '');
  if (seen.trim() === '') return { queries: [{}] };
  const text = seen.replace(/^[\s"'“”‘’«`([<]+|[\s"'“”‘’»`)\]>,;][\s"'“”‘’»`)\]>,;.]*$/g, '');
  // A name may end in a full stop, and so may the sentence that it was copied from.
  const bare = text.replace(/[.:]+$/, '');

  const [, prefix, digits = ''] = /^(#|entry\s)?\s*([\d,]+)$/i.exec(bare) ?? [];
  const index = parseDecimal(digits.replaceAll(',', ''));
  if (prefix !== undefined) return { index, queries: [] };

  const queries = [...rootsIn(seen).map((root) => ({ root })), ...[text, bare].flatMap(namesIn)];
  return { index, queries: [...new Map(queries.map((query) => [queryId(query), query])).values()] };
}

/** Tells the lists of one search apart, in an address too. */
export function queryId({ root, recorder, run }: EntryQuery): string {
  return root === undefined ? `${recorder ?? '*'}/${run ?? '*'}` : 'root-' + root;
}

function rootsIn(text: string): string[] {
  const whole = text.match(WHOLE_ROOT) ?? [text.replace(ROOT_PREFIX, '').replace(/\s|\W+$/g, '')];
  return whole.flatMap((digits) => normaliseDigest(digits) ?? []);
}

/** Capitals count in a run's name, so it is tried as given, and without them. */
function namesIn(text: string): EntryQuery[] {
  const name = text.replace(/\s*\/\s*/g, '/');
  const [, first = '', rest] = /^([^\s/]+)(?:(?:\s+|\/)(\S*))?$/.exec(name) ?? [];
  const recorder = first.toLowerCase();
  const spellings = (run: string): string[] => (RUN_NAME.test(run) ? [run, run.toLowerCase()] : []);
  const ofRecorder = rest ? spellings(rest).map((run) => ({ recorder, run })) : [{ recorder }];
  return [...(RECORDER_NAME.test(recorder) ? ofRecorder : []), ...spellings(name).map((run) => ({ run }))];
}
