import { types } from 'node:util';
import { canonicalJson, CanonicalText, type Json } from '#bundle';
import { invalidOption, RecorderError } from './errors.js';
import type { RedactedPlace, Redactor } from './options.js';
import { encodeText, encodeValue } from './values/encoding.js';

/** A value as it was at one moment: redacted, encoded and written out. */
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

  encode(value: unknown, place: RedactedPlace): Json {
    return encodeValue(this.redact(value, place), place.part);
  }

  text(text: string, place: RedactedPlace): string {
    const redacted = text === '' ? text : this.redact(text, place);
    if (typeof redacted === 'string') return encodeText(redacted);
    throw invalidOption(`the ${place.part} must be text, also after redaction`);
  }

  redact(value: unknown, place: RedactedPlace): unknown {
    if (!this.redactor) return value;
    let redacted: unknown;
    try {
      redacted = this.redactor(value, place);
    } catch (cause) {
      // Its own message may quote the secret, and this one may be recorded.
      throw new RecorderError('redaction_failed', `the redaction hook threw on the ${place.part}`, { cause });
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
