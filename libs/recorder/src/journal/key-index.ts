// Idempotency keys. In a line, a key is half a SHA-256 of what the agent gave, and half of the content that came with it.
import { createHash } from 'node:crypto';
import type { TemporaryKey } from '../hiding/temporary-key.js';

const HALF = 32;
/** A summary keeps so many, besides those of open calls. */
const LATEST = 64;

export interface KeyUse {
  /** As in the line. */
  readonly key: string;
  /** Absent for a note. */
  readonly call?: number;
}

/** A hidden run has a `secret`. What was given may itself be a hash of the content. */
export function journalKey(
  given: string,
  content: readonly string[],
  secret: TemporaryKey | undefined,
): string {
  return halfHash([given], secret) + halfHash(content, secret);
}

export class KeyIndex {
  private readonly uses = new Map<string, KeyUse>();

  add(key: string, call?: number): void {
    if (!this.find(key)) this.uses.set(key.slice(0, HALF), { key, call });
  }

  /** The earlier use of what the agent gave, whatever its content was. */
  find(key: string): KeyUse | undefined {
    return this.uses.get(key.slice(0, HALF));
  }

  latest(isOpen: (call: number) => boolean): (readonly [key: string, call?: number])[] {
    return [...this.uses.values()]
      .filter(({ call }, i) => i >= this.uses.size - LATEST || (call !== undefined && isOpen(call)))
      .map(({ key, call }) => (call === undefined ? [key] : [key, call]));
  }
}

function halfHash(parts: readonly string[], secret: TemporaryKey | undefined): string {
  const hash = secret?.hmac() ?? createHash('sha256');
  for (const part of parts) hash.update(`${part.length}:`).update(part);
  return hash.digest('hex').slice(0, HALF);
}
