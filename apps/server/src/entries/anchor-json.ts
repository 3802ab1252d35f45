import { toBase64 } from '#tlog';
import type { CheckedEntry } from './entry-checker.js';

// Anchors are most of what the server writes, so their JSON is joined by hand. No name, hash or entry holds a
// character that JSON escapes, but for the line end.

/** An inclusion proof as the inside of a JSON array. */
export type InclusionJson = string;

export interface Anchor extends CheckedEntry {
  readonly inclusion: InclusionJson;
  readonly checkpoint: string;
}

export function prependHash(hash: Uint8Array, above: InclusionJson): InclusionJson {
  // join gives one flat string, where + would leave pieces to be walked again for every proof that shares it.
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
    `,"entry":${JSON.stringify(text)}`
  );
}

/** The members of an anchor, without braces, up to `inclusion`. */
export function provedMembers(anchor: Anchor): string {
  return `${entryMembers(anchor)},"inclusion":[${anchor.inclusion}]`;
}

export function anchorJson(anchor: Anchor): string {
  return `{${provedMembers(anchor)},"checkpoint":${checkpointJson(anchor.checkpoint)}}`;
}

/** One wider character, such as a checkpoint's dash, would double the width of a whole reply in memory. */
export function asciiJson(value: unknown): string {
  return JSON.stringify(value).replace(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

// All the entries of one commit share their time and checkpoint.
const isoTime = rememberLast((time: number) => new Date(time).toISOString());
const checkpointJson = rememberLast((checkpoint: string) => asciiJson(checkpoint));

function rememberLast<Input>(format: (input: Input) => string): (input: Input) => string {
  let last: { input: Input; output: string } | undefined;
  return (input) => (last?.input === input ? last : (last = { input, output: format(input) })).output;
}
