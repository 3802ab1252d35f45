// What an open hidden run keeps beside its journal: the openings, and a key for what is of no use after the seal.
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import {
  digestInValue,
  isCall,
  JOURNAL_FILE,
  OPENINGS_FILE,
  openText,
  openValue,
  skipped,
  type CallForm,
  type HiddenMember,
  type Json,
  type Op,
  type Opening,
  type Openings,
} from '#bundle';
import { parseLine } from '../journal/lines.js';
import { Captured } from '../values/captured.js';
import { OpeningsFile } from './openings-file.js';
import { TemporaryKey } from './temporary-key.js';

export const KEY_FILE = `${JOURNAL_FILE}.key`;

/** Known by its identity. A condition that needs it fails, and no approver is asked about it. */
export const LOST: Json = skipped('unreadable');

export type Member = HiddenMember['member'];

/** In a replay, the original's opening at a position. `at` is the call or, for a thought or an action, the step. */
export type EarlierOpenings = (member: Member, at: number) => Opening | undefined;

export class Hiding {
  readonly key: TemporaryKey;
  readonly openings: OpeningsFile;
  earlier?: EarlierOpenings;
  private readonly byDigest = { get: (digest: string) => this.openings.find(digest) } as Openings;

  constructor(folder: string) {
    this.key = new TemporaryKey(join(folder, KEY_FILE));
    this.openings = new OpeningsFile(join(folder, OPENINGS_FILE));
  }

  /** Arguments or an output, from the journal; `LOST` if the opening is gone. */
  open(commitment: Json): Json {
    const opened = openValue(asParsed(commitment), this.byDigest);
    return opened.missing === undefined ? opened.value : LOST;
  }

  withOpenedOutcome(op: Op): Op {
    if (!isCall(op)) return op;
    const { outcome } = op;
    if (outcome.kind === 'ok') return { ...op, outcome: { ...outcome, output: this.open(outcome.output) } };
    const opened = openText(outcome.error.message ?? '', this.byDigest);
    if (!('digest' in opened)) return op;
    return { ...op, outcome: { ...outcome, error: { ...outcome.error, message: opened.value } } };
  }

  /** `args` is the commitment to the call's arguments. */
  withMaskedSizes(form: CallForm, args: Json): CallForm {
    if (form.sizes === undefined) return form;
    const salt = this.openings.find(digestOf(args))?.salt;
    return { ...form, sizes: salt === undefined ? undefined : maskSizes(form.sizes, salt) };
  }

  /** Leaves out those whose key was lost. */
  decryptChunks(chunks: readonly Json[]): Json[] {
    return chunks.flatMap((chunk) => this.key.decrypt(chunk as string) ?? []).map(parseLine<Json>);
  }

  async sync(): Promise<void> {
    await Promise.all([this.openings.sync(), this.key.sync()]);
  }
}

export function digestOf(commitment: Json): string {
  return digestInValue(asParsed(commitment)) ?? '';
}

function asParsed(json: Json): Json {
  return json instanceof Captured ? parseLine<Json>(json.text) : json;
}

/**
 * Masks the sizes of a streamed reply's parts, or unmasks them. They are the lengths of a model's words, and lie under the
 * manifest, where no erasure reaches. `salt` is that of the call's arguments.
 */
export function maskSizes(sizes: readonly number[], salt: string): number[] {
  const mask = createHash('shake256', { outputLength: 4 * sizes.length })
    .update(`holdfast/hidden-sizes/v1\n${salt}`)
    .digest();
  return sizes.map((size, i) => (size ^ mask.readUInt32BE(4 * i)) >>> 0);
}
