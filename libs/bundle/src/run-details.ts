// run_details.json: what lies outside the root, and under the manifest.
import type { BundleFiles } from './files.js';
import { canonicalJson } from './json/canonical.js';
import { parseStrictJson } from './json/parse.js';
import type { JsonObject } from './json/value.js';
import { hashFile } from './manifest.js';
import type { Manifest } from './records.js';
import { decodeUtf8 } from './text.js';

/** A manifest has a fixed list of paths, so this file takes `nix_provenance_json`, which verifiers hash and never parse. */
export const DETAILS_FILE = 'run_details.json';

/** How a call's answer reached the agent, where a replay could not tell that from its op. */
export interface CallForm {
  /** The function returned or threw at once, without a promise. */
  readonly sync?: true;
  readonly generator?: 'async' | 'sync';
  /** Its error was a plain `Error`, and not a `ToolError`. */
  readonly plain_error?: true;
  /** That of its objects' members. */
  readonly order?: number[][];
  /** Those of chunks that are stored as one value. */
  readonly sizes?: number[];
  /** The run ended first. */
  readonly unanswered?: true;
}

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
  { labels = {}, mcp_server }: { labels?: Readonly<Record<string, string>>; mcp_server?: JsonObject },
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
  const { calls } = (parseStrictJson(decodeUtf8(bytes)) as { calls?: CallDetails[] } | null) ?? {};
  const isSound = (details: CallDetails | null, call: number): boolean =>
    details?.call === call && Array.isArray(details.chunks ?? []);
  const isListed = hashFile(bytes) === manifest.artifact_hashes[DETAILS_FILE];
  return isListed && Array.isArray(calls) && calls.every(isSound) ? calls : undefined;
}
