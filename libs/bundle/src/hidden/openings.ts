// hidden_values.jsonl. No manifest covers it, so each line must prove itself against a commitment in the run.
import { fromBase64 } from '#tlog';
import { BundleError } from '../errors.js';
import type { Findings } from '../findings.js';
import { canonicalJson } from '../json/canonical.js';
import { parseStrictJson, strictJsonParts, type PartParser } from '../json/parse.js';
import { isJsonObject, type Json } from '../json/value.js';
import { decodeUtf8 } from '../text.js';
import { hiddenDigest, SALT_BYTES, type Opening } from './commitment.js';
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
const [BEFORE_DIGEST, BEFORE_SALT, BEFORE_VALUE] = ['{"digest":"', '","salt":"', '","value":'];
const [DIGEST_LENGTH, SALT_LENGTH] = [64, 44];
const BLANK = /^[ \t\r]*$/;

/** A line without its end. */
export function formatOpening(digest: string, salt: string, canonicalValue: string): string {
  return `${BEFORE_DIGEST}${digest}${BEFORE_SALT}${salt}${BEFORE_VALUE}${canonicalValue}}`;
}

/** Throws a BundleError unless the line is an opening whose salt and value give its digest. */
export function parseOpening(line: string): Opening {
  return toOpening(parseStrictJson(line));
}

function toOpening(json: Json): Opening {
  const { digest, salt, value } = isJsonObject(json) && Object.keys(json).length === 3 ? json : ({} as never);
  if (typeof digest !== 'string' || typeof salt !== 'string' || value === undefined)
    refuse('it does not have exactly a digest, a salt and a value');
  const bytes = fromBase64(salt);
  if (bytes?.length !== SALT_BYTES) refuse(`its salt is not ${SALT_BYTES} bytes in base64`);
  const computed = hiddenDigest(bytes, canonicalJson(value));
  if (computed !== digest) refuse('its salt and value do not give its digest, so one of them was changed');
  // The parsed one is a slice, which would keep the whole file's text.
  return { digest: computed, salt, value };
}

function refuse(problem: string): never {
  throw new BundleError('malformed_record', problem);
}

/** The lines that are true in themselves. They are read before the run, so that their text is not in memory beside it. */
export class OpeningsFile {
  /** Only if the values are kept. */
  readonly openings = new Map<string, Opening>();
  /** The number of each digest's line, negative where the value is no string. */
  private readonly lines = new Map<string, number>();
  private lineCount = 0;
  private faults = 0;

  constructor(
    file: Uint8Array | undefined,
    private readonly findings: Findings,
    keepValues: boolean,
  ) {
    let text = '';
    try {
      if (file) text = decodeUtf8(file).replace(/^\ufeff/, '');
    } catch (error) {
      this.report(undefined, problemOf(error));
    }
    const parse = strictJsonParts(text);
    for (let start = 0, end = 0; start < text.length && this.faults < MAX_FINDINGS; start = end + 1) {
      end = text.indexOf('\n', start);
      if (end === -1) end = text.length;
      const number = ++this.lineCount;
      if (text[start] !== '{' && BLANK.test(text.slice(start, end))) continue;
      try {
        const opening = toOpening(parseLine(text, start, end, parse));
        this.lines.set(opening.digest, typeof opening.value === 'string' ? number : -number);
        if (keepValues) this.openings.set(opening.digest, opening);
      } catch (error) {
        this.report(number, problemOf(error));
      }
    }
  }

  /** Reports and drops each opening that fits no commitment of the run. */
  match(members: readonly HiddenMember[]): HiddenValues {
    const isUsed = new Uint8Array(this.lineCount + 1);
    const missing = new Set<string>();
    for (const { digest, member } of members) {
      const line = this.lines.get(digest);
      if (line === undefined) missing.add(digest);
      else if (line > 0 || member === 'arguments' || member === 'output') isUsed[Math.abs(line)] = 1;
      else {
        this.drop(digest, line, 'it stands for a string, but has none');
        missing.add(digest);
      }
    }
    this.lines.forEach((line, digest) => {
      if (!isUsed[Math.abs(line)]) this.drop(digest, line, 'this run has no commitment with its digest');
    });
    return { shown: this.lines.size, missing: [...missing] };
  }

  private drop(digest: string, line: number, problem: string): void {
    this.lines.delete(digest);
    this.openings.delete(digest);
    this.report(Math.abs(line), problem);
  }

  private report(line: number | undefined, problem: string): void {
    if (++this.faults > MAX_FINDINGS) return;
    const where = line === undefined ? OPENINGS_FILE : `the opening in line ${line} of ${OPENINGS_FILE}`;
    this.findings.add('bad_opening', OPENINGS_FILE, `${where} is false: ${problem}`);
  }
}

/** Of a line as the recorder writes it only the value is parsed, which saves 5% of checking a run of small calls. */
function parseLine(text: string, start: number, end: number, parse: PartParser): Json {
  const digestAt = start + BEFORE_DIGEST.length;
  const saltAt = digestAt + DIGEST_LENGTH + BEFORE_SALT.length;
  const valueAt = saltAt + SALT_LENGTH + BEFORE_VALUE.length;
  const isUsual =
    valueAt < end &&
    text.startsWith(BEFORE_DIGEST, start) &&
    text.endsWith(BEFORE_SALT, saltAt) &&
    text.endsWith(BEFORE_VALUE, valueAt) &&
    text.endsWith('}', end);
  if (!isUsual) return parse(start, end);
  return {
    digest: text.slice(digestAt, digestAt + DIGEST_LENGTH),
    salt: text.slice(saltAt, saltAt + SALT_LENGTH),
    value: parse(valueAt, end - 1, 'value'),
  };
}

function problemOf(error: unknown): string {
  if (error instanceof BundleError && error.code !== 'too_large') return error.message;
  throw error;
}
