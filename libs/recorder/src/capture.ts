import { types } from 'node:util';
import { skipped, type Json } from '#bundle';
import { invalidOption, RecorderError } from './errors.js';
import type { RedactedPlace, Redactor } from './options.js';
import { describeValue } from './values/describe.js';
import { encodeText, encodeValue } from './values/encode.js';
import { checkSecrets, Secrets, type PieceFilter } from './values/secrets.js';

/** All that a run records of its agent and tools comes through here. */
export class Capturer {
  private readonly secrets?: Secrets;

  constructor(
    private readonly redactor?: Redactor,
    secrets: readonly string[] = [],
  ) {
    checkSecrets(secrets);
    if (secrets.length > 0) this.secrets = new Secrets(secrets);
  }

  get hasSecrets(): boolean {
    return this.secrets !== undefined;
  }

  /** Throws on what cannot be stored exactly. */
  encode(value: unknown, where: RedactedPlace): Json {
    return this.store(this.redact(value, where), where.part);
  }

  /** The second half of `encode`, for what `redact` gave. */
  store(redacted: unknown, part: RedactedPlace['part']): Json {
    return encodeValue(redacted, part, this.secrets);
  }

  /** Never throws. `depth` is how many arrays and objects will be put around it. */
  describe(value: unknown, where: RedactedPlace, depth = 0): Json {
    try {
      return describeValue(this.redact(value, where), depth, { secrets: this.secrets });
    } catch {
      return skipped('redaction');
    }
  }

  /** Never throws. The hook is promised text for an error, so it gets each text in turn. */
  describeThrown(thrown: unknown, tool: string, depth = 0): Json {
    const redact = this.redactor && ((text: string) => this.redactText(text, { part: 'error', tool }));
    return describeValue(thrown, depth, { secrets: this.secrets, redact });
  }

  text(text: string, where: RedactedPlace): string {
    return this.name(this.redactText(text, where));
  }

  /** For text that the hook does not see, such as a tool's name, a role or a label. */
  name(text: string): string {
    return encodeText(this.secrets?.replace(text) ?? text);
  }

  labels(labels: Readonly<Record<string, string>>): Record<string, string> {
    return Object.fromEntries(
      Object.entries(labels).map(([name, value]) => [this.name(name), this.name(value)]),
    );
  }

  /** Replaces secrets in a text that arrives in pieces. */
  pieces(): PieceFilter {
    return this.secrets?.pieces() ?? { push: (piece) => piece, end: () => '' };
  }

  private redactText(text: string, where: RedactedPlace): string {
    const redacted = text === '' ? text : this.redact(text, where);
    if (typeof redacted === 'string') return redacted;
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
