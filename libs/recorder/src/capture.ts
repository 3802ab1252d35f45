import { types } from 'node:util';
import { canonicalJson, CanonicalText, type Json } from '#bundle';
import { invalidOption, RecorderError } from './errors.js';
import type { RedactedPlace, Redactor } from './options.js';
import { encodeText, encodeValue } from './values/encode.js';

/** A value as it was at one moment: redacted, encoded and written out. Writing it anew for each record would add 15% to a run. */
export class Captured extends CanonicalText {
  /** How many JSON values it holds. */
  readonly values: number;

  constructor(json: Json) {
    super(canonicalJson(json));
    this.values = countValues(json);
  }

  /** Itself, for a record that is only ever given to `canonicalJson`. */
  get json(): Json {
    return this as unknown as Json;
  }
}

/** All that a run records of its agent and tools comes through here. */
export class Capturer {
  constructor(private readonly redactor?: Redactor) {}

  encode(value: unknown, where: RedactedPlace): Json {
    return encodeValue(this.redact(value, where), where.part);
  }

  text(text: string, where: RedactedPlace): string {
    const redacted = text === '' ? text : this.redact(text, where);
    if (typeof redacted === 'string') return encodeText(redacted);
    throw invalidOption(`the ${where.part} must be text, also after redaction`);
  }

  redact(value: unknown, where: RedactedPlace): unknown {
    if (!this.redactor) return value;
    let redacted: unknown;
    try {
      redacted = this.redactor(value, where);
    } catch (cause) {
      // Its own message may quote the secret, and this one may be recorded.
      throw new RecorderError('redaction_failed', `the redaction hook threw on the ${where.part}`, { cause });
    }
    if (redacted === value || !types.isPromise(redacted)) return redacted;
    // Nobody awaits it, so its rejection would end the process.
    redacted.catch(() => {});
    throw new RecorderError(
      'redaction_failed',
      'the redaction hook returned a promise; it must not be async',
    );
  }
}

function countValues(json: Json): number {
  let count = 1;
  if (typeof json === 'object' && json !== null) {
    for (const item of Array.isArray(json) ? json : Object.values(json)) count += countValues(item);
  }
  return count;
}
