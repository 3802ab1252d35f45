import { sha256Hex, toHex, utf8 } from '#tlog';
import type { Manifest } from './records.js';

export const MANIFEST_FILE = 'witness_manifest.json';
/** What Holdfast's recorder keeps in the folder until the run is sealed. */
export const JOURNAL_FILE = 'journal.jsonl';
export const TRACE_FILE = 'trace.jsonl';

/** The manifest's path members, in Cogitator's order, and the name that it gives each file. */
export const STANDARD_NAMES = {
  meta_json: 'meta.json',
  agent_trace_json: 'agent_trace.json',
  tool_transcript_json: 'tool_transcript.json',
  drift_report_json: 'drift_report.json',
  hash_chain_txt: 'hash_chain.txt',
  chaos_profile_json: 'chaos_profile.json',
  witness_root_txt: 'witness_root.txt',
  nix_provenance_json: 'nix_provenance.json',
} as const satisfies Partial<Record<keyof Manifest, string>>;

export type Role = keyof typeof STANDARD_NAMES;

export const ROLES = Object.keys(STANDARD_NAMES) as Role[];

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

export function hashFile(bytes: Uint8Array | string): string {
  return sha256Hex(bytes);
}

/** `hashes` maps each file's base name to its SHA-256 in hex. */
export function bundleHash(hashes: ReadonlyMap<string, string>): string {
  // Hex keeps the order of the UTF-8 bytes, which is not that of JavaScript's strings.
  const names = [...hashes.keys()].sort((a, b) => (toHex(utf8(a)) < toHex(utf8(b)) ? -1 : 1));
  return hashFile(`COGITATOR:BUNDLE:V1\n${names.map((name) => `${name}\0${hashes.get(name)}\n`).join('')}`);
}
