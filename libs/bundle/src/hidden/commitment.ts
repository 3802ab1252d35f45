// What a hidden run stores in place of a value. Bundles keep these spellings for ever.
import { sha256Hex, utf8 } from '#tlog';
import { isJsonObject, type Json, type JsonObject } from '../json/value.js';
import type { Witnessed } from '../records.js';

/** In `witnessed.entropy_sources`. Without it, what looks like a commitment is a value. */
export const HIDDEN_SOURCE = 'holdfast:hidden';
export const SALT_BYTES = 32;

/** What shows the value behind a commitment. */
export interface Opening {
  readonly digest: string;
  /** In base64. */
  readonly salt: string;
  readonly value: Json;
}

/** By digest. */
export type Openings = ReadonlyMap<string, Opening>;

const DOMAIN = utf8('holdfast/hidden/v1\n');
const TAG = '$holdfast:hidden';
const TEXT_PREFIX = `${TAG}:`;
const DIGEST = /^[0-9a-f]{64}$/;

const encoder = new TextEncoder();
const VALUE_START = DOMAIN.length + SALT_BYTES;
const shared = new Uint8Array(16 * 1024);

export function isHiddenRun({ entropy_sources }: Witnessed): boolean {
  return entropy_sources.includes(HIDDEN_SOURCE);
}

export function isDigest(text: Json | undefined): text is string {
  return typeof text === 'string' && DIGEST.test(text);
}

/** In hex. The salt's length is fixed, or its last bytes could pass for the value's first. */
export function hiddenDigest(salt: Uint8Array, canonicalValue: string): string {
  if (salt.length !== SALT_BYTES) throw new RangeError(`a salt has ${SALT_BYTES} bytes`);
  const room = VALUE_START + 3 * canonicalValue.length;
  const bytes = room <= shared.length ? shared : new Uint8Array(room);
  bytes.set(DOMAIN);
  bytes.set(salt, DOMAIN.length);
  const { written } = encoder.encodeInto(canonicalValue, bytes.subarray(VALUE_START));
  return sha256Hex(bytes.subarray(0, VALUE_START + written));
}

/** In place of arguments or an output. */
export function hiddenValue(digest: string): JsonObject {
  return { [TAG]: digest };
}

/** In place of a member that must be a string. */
export function hiddenText(digest: string): string {
  return TEXT_PREFIX + digest;
}

/** Defined if the whole value is a commitment. That counts only in a hidden run. */
export function digestInValue(json: Json): string | undefined {
  if (!isJsonObject(json)) return undefined;
  const digest = json[TAG];
  return isDigest(digest) && Object.keys(json).length === 1 ? digest : undefined;
}

/** Likewise for a string member. */
export function digestInText(text: string): string | undefined {
  const digest = text.startsWith(TEXT_PREFIX) ? text.slice(TEXT_PREFIX.length) : undefined;
  return isDigest(digest) ? digest : undefined;
}
