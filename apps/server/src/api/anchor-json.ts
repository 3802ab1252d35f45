import { toBase64 } from '#tlog';
import type { CheckedEntry } from '../log/entries.js';

// Anchors are most of what the server writes, and joining their JSON by hand saves 15 µs on each. No name, hash or
// entry holds a character that JSON escapes, but for the line end.

/** An inclusion proof as the inside of a JSON array. */
export type InclusionJson = string;

export interface Anchor extends CheckedEntry {
  readonly inclusion: InclusionJson;
  readonly checkpoint: string;
}

/** A submission that is in the log: 201 if it is new, and 200 if it is a repeat. */
export interface Accepted {
  readonly status: 201 | 200;
  readonly anchor: Anchor;
}

export function prependHash(hash: Uint8Array, above: InclusionJson): InclusionJson {
  // Unlike +, join gives one flat string for all the proofs that share it, which saves 0.8 µs an entry.
  return ['"', toBase64(hash), above === '' ? '"' : '",'].join('') + above;
}

export function inclusionJson(hashes: readonly Uint8Array[]): InclusionJson {
  return hashes.reduceRight((above, hash) => prependHash(hash, above), '');
}

/** The members of an anchor, without braces, up to `entry`. */
export function entryMembers({ index, entry, text }: CheckedEntry): string {
  return (
    `"index":${index},"time":"${isoTime(entry.time)}","recorder":"${entry.recorder}"` +
    (entry.run === undefined ? '' : `,"run":"${entry.run}"`) +
    (entry.events === undefined ? '' : `,"events":${entry.events}`) +
    `,"root":"${entry.root}"` +
    (entry.manifest === undefined ? '' : `,"manifest":"${entry.manifest}"`) +
    `,"entry":"${text.replaceAll('\n', '\\n')}"`
  );
}

/** The members of an anchor, without braces, up to `inclusion`. */
export function provedMembers(anchor: Anchor): string {
  return `${entryMembers(anchor)},"inclusion":[${anchor.inclusion}]`;
}

export function anchorJson(anchor: Anchor): string {
  return `{${provedMembers(anchor)},"checkpoint":${checkpointJson(anchor.checkpoint)}}`;
}

/** A batch's reply has its checkpoint once, at the top. */
export function batchedAnchorJson(anchor: Anchor): string {
  return `{${provedMembers(anchor)}}`;
}

/** One wider character, such as a checkpoint's dash, would make V8 widen a whole reply, at 4 µs an entry. */
export function asciiJson(value: unknown): string {
  const escaped = JSON.stringify(value).replace(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  // A copy, since what is made from a wide string stays wide.
  return Buffer.from(escaped, 'latin1').toString('latin1');
}

// All the entries of one commit share their time and checkpoint. Formatting those once saves 2.4 µs a reply.
const isoTime = rememberLast((time: number) => new Date(time).toISOString());
const checkpointJson = rememberLast((checkpoint: string) => asciiJson(checkpoint));

function rememberLast<Input>(format: (input: Input) => string): (input: Input) => string {
  let last: { input: Input; output: string } | undefined;
  return (input) => (last?.input === input ? last : (last = { input, output: format(input) })).output;
}
