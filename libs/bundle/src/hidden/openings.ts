// hidden_values.jsonl. No manifest covers it, so each line must prove itself against a commitment in the run.
import { fromBase64 } from '#tlog';
import { BundleError } from '../errors.js';
import type { Findings } from '../findings.js';
import { canonicalJson } from '../json/canonical.js';
import { parseStrictJson, strictJsonLineParser } from '../json/parse.js';
import { isJsonObject, type Json } from '../json/value.js';
import { decodeUtf8 } from '../text.js';
import { hiddenDigest, isDigest, SALT_BYTES, type Opening } from './commitment.js';
import type { HiddenMember } from './members.js';

export const OPENINGS_FILE = 'hidden_values.jsonl';

/** Values are counted by digest. */
export interface HiddenValues {
  /** How many have a true opening. */
  readonly shown: number;
  /** The digests of the others, in the order of the chain. */
  readonly missing: readonly string[];
}

/** One fails the bundle, so a million need not be listed. */
const MAX_FINDINGS = 10;
const BLANK = /^[ \t\r]*$/;

/** A line without its end. */
export function formatOpening(digest: string, salt: string, canonicalValue: string): string {
  return `{"digest":"${digest}","salt":"${salt}","value":${canonicalValue}}`;
}

/** Throws a BundleError unless the line is an opening whose salt and value give its digest. */
export function parseOpening(line: string): Opening {
  return toOpening(parseStrictJson(line));
}

function toOpening(json: Json): Opening {
  const { digest, salt, value } = isJsonObject(json) && Object.keys(json).length === 3 ? json : ({} as never);
  if (!isDigest(digest) || typeof salt !== 'string' || value === undefined)
    refuse('it does not have exactly a digest in lowercase hex, a salt and a value');
  const bytes = fromBase64(salt);
  if (bytes?.length !== SALT_BYTES) refuse(`its salt is not ${SALT_BYTES} bytes in base64`);
  if (hiddenDigest(bytes, canonicalJson(value)) !== digest)
    refuse('its salt and value do not give its digest, so one of them was changed');
  return { digest, salt, value };
}

function refuse(problem: string): never {
  throw new BundleError('malformed_record', problem);
}

/** Reports each line that opens no commitment of the run. The others are given to `onOpening`. */
export function checkOpenings(
  file: Uint8Array | undefined,
  members: readonly HiddenMember[],
  findings: Findings,
  onOpening?: (opening: Opening) => void,
): HiddenValues {
  const wanted = new Map<string, { isText: boolean; isShown: boolean }>();
  for (const { digest, member } of members) {
    const isText = (member !== 'arguments' && member !== 'output') || wanted.get(digest)?.isText === true;
    wanted.set(digest, { isText, isShown: false });
  }

  let faults = 0;
  const report = (where: string, error: unknown): void => {
    if (!(error instanceof BundleError) || error.code === 'too_large') throw error;
    findings.add('bad_opening', OPENINGS_FILE, `${where} is false: ${error.message}`);
    faults++;
  };
  let text = '';
  try {
    if (file) text = decodeUtf8(file).replace(/^\ufeff/, '');
  } catch (error) {
    report(OPENINGS_FILE, error);
  }

  const parse = strictJsonLineParser();
  for (let start = 0, number = 1; start < text.length && faults < MAX_FINDINGS; number++) {
    let end = text.indexOf('\n', start);
    if (end === -1) end = text.length;
    const line = text.slice(start, end);
    start = end + 1;
    if (BLANK.test(line)) continue;
    try {
      const opening = toOpening(parse(line, number));
      const place = wanted.get(opening.digest) ?? refuse('this run has no commitment with its digest');
      if (place.isText && typeof opening.value !== 'string') refuse('it stands for a string, but has none');
      place.isShown = true;
      onOpening?.(opening);
    } catch (error) {
      report(`the opening in line ${number} of ${OPENINGS_FILE}`, error);
    }
  }

  const missing: string[] = [];
  for (const [digest, { isShown }] of wanted) if (!isShown) missing.push(digest);
  return { shown: wanted.size - missing.length, missing };
}
