import { AnchorError, parseEntry, type EntryPage, type ListedEntry, type Receipt } from '#anchor';
import { MAX_PROOF_HASHES, parseHash } from '#tlog';
import type { Reply } from './exchange.js';

export type JsonObject = Readonly<Record<string, unknown>>;

/** A reply of the wrong shape. The connection adds which log sent it. */
export class MalformedReply extends Error {}

export interface Problem {
  readonly status: number;
  readonly code?: string;
  readonly detail?: string;
  readonly anchor?: unknown;
}

export function parseObject(text: string): JsonObject {
  try {
    return readObject(JSON.parse(text), 'reply');
  } catch {
    throw new MalformedReply('its reply is not a JSON object');
  }
}

export function readObject(value: unknown, name: string): JsonObject {
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return value as JsonObject;
  throw malformed(name, 'an object');
}

export function readList(value: unknown, name: string): readonly unknown[] {
  if (Array.isArray(value)) return value;
  throw malformed(name, 'a list');
}

export function readText(value: unknown, name: string): string {
  if (typeof value === 'string') return value;
  throw malformed(name, 'text');
}

export function readCount(value: unknown, name: string): number {
  if (typeof value === 'number' && Number.isSafeInteger(value) && value >= 0) return value;
  throw malformed(name, 'a whole number');
}

export function readHashes(value: unknown, name: string): Uint8Array[] {
  const texts = readList(value, name);
  if (texts.length > MAX_PROOF_HASHES) throw malformed(name, 'as short as a proof');
  return texts.map((text) => {
    const hash = parseHash(readText(text, name));
    if (hash === undefined) throw malformed(name, 'a list of hashes in base64');
    return hash;
  });
}

/** Of an anchor's members only `entry` can be proved, so those that repeat its lines are never read. */
function readListedEntry(value: unknown): ListedEntry {
  const { index, entry } = readObject(value, 'anchor');
  try {
    return { index: readCount(index, 'index'), entry: parseEntry(readText(entry, 'entry')) };
  } catch (error) {
    throw error instanceof AnchorError ? new MalformedReply(error.message) : error;
  }
}

/** The anchors of a batch share its checkpoint. */
export function readAnchor(value: unknown, batchCheckpoint?: string): Receipt {
  const { inclusion, checkpoint } = readObject(value, 'anchor');
  return {
    ...readListedEntry(value),
    inclusion: readHashes(inclusion, 'inclusion'),
    checkpoint: batchCheckpoint ?? readText(checkpoint, 'checkpoint'),
  };
}

export function readEntryPage({ entries, next }: JsonObject): EntryPage {
  return {
    entries: readList(entries, 'entries').map(readListedEntry),
    ...(next !== undefined && next !== null && { next: readCount(next, 'next') }),
  };
}

/** An error page from a proxy is a problem with only a status. */
export function readProblem({ status, text }: Reply): Problem {
  try {
    return toProblem(status, parseObject(text));
  } catch {
    return { status };
  }
}

export function toProblem(status: number, { code, detail, anchor }: JsonObject): Problem {
  return {
    status,
    code: typeof code === 'string' ? code : undefined,
    detail: typeof detail === 'string' ? detail : undefined,
    anchor,
  };
}

function malformed(name: string, expected: string): MalformedReply {
  return new MalformedReply(`its "${name}" is not ${expected}`);
}
