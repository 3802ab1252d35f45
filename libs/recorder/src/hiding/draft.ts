// Turns the members of one journal line into commitments, and gathers their openings.
import { randomFillSync } from 'node:crypto';
import {
  canonicalString,
  formatOpening,
  hiddenDigest,
  hiddenText,
  hiddenValue,
  SALT_BYTES,
  type Approval,
} from '#bundle';
import { outputOf, type Answer } from '../calls/answer.js';
import { Captured } from '../values/captured.js';
import type { EarlierOpenings, Member } from './hiding.js';
import { OPENING_VALUES, type NewOpenings } from './openings-file.js';

/** An opening's line without its value, with its line feed. */
const FRAME_BYTES = formatOpening('0'.repeat(64), Buffer.alloc(SALT_BYTES).toString('base64'), '').length + 1;

export class Draft implements NewOpenings {
  text = '';
  bytes = 0;
  values = 0;
  readonly lines: NewOpenings['lines'][number][] = [];

  constructor(private readonly earlier: EarlierOpenings | undefined) {}

  arguments(call: number, args: Captured): Captured {
    return this.value('arguments', call, args);
  }

  /** An empty one stays so. */
  words(member: 'thought' | 'action', step: number, text: string): string {
    return text === '' ? text : this.string(member, step, text);
  }

  approval({ approved, by, call, note }: Approval): Approval {
    return {
      approved,
      by: this.string('by', call, by),
      call,
      note: note === undefined ? note : this.string('note', call, note),
    };
  }

  /** A refusal has only the policy's words and the recorder's. */
  answer(call: number, answer: Answer): Answer {
    if (!('outcome' in answer)) return answer;
    const { outcome, fault } = answer;
    if (outcome.kind === 'ok')
      return { fault, outcome: { ...outcome, output: this.value('output', call, outputOf(answer)!).json } };
    if (outcome.error.message === undefined) return answer;
    const message = this.string('message', call, outcome.error.message);
    return { fault, outcome: { ...outcome, error: { ...outcome.error, message } } };
  }

  private value(member: Member, call: number, { text, bytes, values }: Captured): Captured {
    return new Captured(hiddenValue(this.commit(member, call, text, bytes, values)));
  }

  private string(member: Member, at: number, text: string): string {
    const canonical = canonicalString(text);
    return hiddenText(this.commit(member, at, canonical, Buffer.byteLength(canonical), 1));
  }

  private commit(member: Member, at: number, canonical: string, valueBytes: number, values: number): string {
    let { salt, digest } = this.earlier?.(member, at) ?? {};
    // With another value, the old salt would let whoever holds the original's opening test guesses of this one.
    if (salt === undefined || hiddenDigest(Buffer.from(salt, 'base64'), canonical) !== digest) {
      const fresh = nextSalt();
      salt = fresh.toString('base64');
      digest = hiddenDigest(fresh, canonical);
    }
    const [line, bytes] = [formatOpening(digest, salt, canonical), FRAME_BYTES + valueBytes];
    this.text = this.text === '' ? line : `${this.text}\n${line}`;
    this.bytes += bytes;
    this.values += OPENING_VALUES + values;
    this.lines.push({ digest, bytes });
    return digest;
  }
}

/** Drawn together, since one draw for each would cost more than its hash. */
const salts = Buffer.allocUnsafeSlow(128 * SALT_BYTES);
let saltsUsed = salts.length;

/** Valid until the next. */
function nextSalt(): Buffer {
  if (saltsUsed === salts.length) {
    randomFillSync(salts);
    saltsUsed = 0;
  }
  return salts.subarray(saltsUsed, (saltsUsed += SALT_BYTES));
}
