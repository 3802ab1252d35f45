// run_details.json: what lies outside the root, and under the manifest.
import { canonicalJson, decodeUtf8, hashFile, type BundleFiles, type Manifest } from '#bundle';
import { parseLine, type CallForm, type Facts } from './lines.js';

/** A manifest has a fixed list of paths, so this file takes `nix_provenance_json`, which verifiers hash and never parse. */
export const DETAILS_FILE = 'run_details.json';

export interface CallDetails {
  readonly call: number;
  /** The agent's own name for the call. */
  readonly id?: string;
  readonly started?: string;
  readonly ended?: string;
  /** Only for a call that took its place when it ended. */
  readonly form?: CallForm;
  /** For each chunk, how many steps and chunks of the whole run came before it. */
  readonly chunks?: readonly number[];
}

export function* formatDetails(
  { labels = {}, mcp_server }: Facts,
  calls: Iterable<CallDetails>,
): Generator<string> {
  yield '{"calls":[';
  for (const details of calls) yield (details.call === 0 ? '' : ',') + canonicalJson(details);
  yield `],${canonicalJson({ labels, mcp_server, schema_version: 1 }).slice(1)}\n`;
}

/** By call; empty if the bundle has no such file. Undefined if it is not the listed file, or is malformed. */
export async function readCallDetails(
  files: BundleFiles,
  manifest: Manifest,
): Promise<CallDetails[] | undefined> {
  if (manifest.nix_provenance_json !== DETAILS_FILE) return [];
  const bytes = await files.read(DETAILS_FILE);
  const { calls } = parseLine<{ calls?: CallDetails[] } | null>(decodeUtf8(bytes)) ?? {};
  const isSound = (details: CallDetails | null, call: number): boolean =>
    details?.call === call && Array.isArray(details.chunks ?? []);
  const isListed = hashFile(bytes) === manifest.artifact_hashes[DETAILS_FILE];
  return isListed && Array.isArray(calls) && calls.every(isSound) ? calls : undefined;
}
