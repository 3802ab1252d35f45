import type { Growth } from '#tlog';
import type { NewEntry } from '../log/batch.js';
import { asciiJson, entryMembers, provedMembers, type Accepted } from './anchor-json.js';
import { Problem } from './http/problem.js';

/** What became of one submission of a batch. A new entry's proof is made only as it is written. */
export type BatchResult = NewEntry | Accepted | Problem;

/** `"`, a hash in base64, `",`. */
const HASH_JSON_LENGTH = 47;
const CLOSE = ']}';
const BASE64 = Buffer.from('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/');
const [QUOTE, COMMA, PADDING] = [0x22, 0x2c, 0x3d];

/** Proofs are most of this reply, and go into it as bytes: only what differs from the last one is encoded. */
export function batchJson(checkpoint: string, results: readonly BatchResult[], growth?: Growth): Buffer {
  const head = `{"checkpoint":${asciiJson(checkpoint)},"results":[`;
  const pieces = results.map((result, i) => (i === 0 ? '' : ',') + resultJson(result));
  const longestTail = HASH_JSON_LENGTH * (growth?.edge.size.toString(2).length ?? 0) + CLOSE.length;
  const room = pieces.reduce((sum, piece) => sum + piece.length + longestTail, head.length + CLOSE.length);

  // What follows a new entry's piece is built backwards from the buffer's end, in room of its own.
  const json = Buffer.allocUnsafe(room + longestTail);
  const proofEnd = json.length - CLOSE.length;
  json.write(CLOSE, proofEnd, 'latin1');
  const tailStart = growth?.prover(proofEnd, (hash, above) => {
    if (above < proofEnd) json[--above] = COMMA;
    return prependHashBytes(json, hash, above);
  });

  let at = json.write(head, 'latin1');
  results.forEach((result, i) => {
    at += json.write(pieces[i]!, at, 'latin1');
    if (!('outcome' in result)) return;
    const start = tailStart!(result.index);
    json.copyWithin(at, start);
    at += json.length - start;
  });
  return json.subarray(0, at + json.write(CLOSE, at, 'latin1'));
}

/** Writes a hash as a JSON string that ends at `end`, and gives its start. Buffer's base64 takes four times as long. */
function prependHashBytes(json: Buffer, hash: Uint8Array, end: number): number {
  const start = end - (HASH_JSON_LENGTH - 1);
  for (let from = 0, to = start + 1; from < hash.length; from += 3) {
    const group =
      (hash[from]! << 16) | (hash[from + 1]! << 8) | (from + 2 < hash.length ? hash[from + 2]! : 0);
    for (let shift = 18; shift >= 0; shift -= 6) json[to++] = BASE64[(group >> shift) & 63]!;
  }
  json[end - 2] = PADDING;
  json[start] = json[end - 1] = QUOTE;
  return start;
}

/** Of a new entry, only up to its proof. */
function resultJson(result: BatchResult): string {
  if (result instanceof Problem) return asciiJson(result);
  if ('outcome' in result) return `{"status":201,${entryMembers(result)},"inclusion":[`;
  return `{"status":${result.status},${provedMembers(result.anchor)}}`;
}
