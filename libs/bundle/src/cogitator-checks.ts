// The checks of `cogitator verify`, each as lenient as the original. They are independent of each other;
// inspectBundle is all of them at once, and stricter.
import { BundleReader } from './bundle-reader.js';
import { BundleError, prefixErrors } from './errors.js';
import { chainAgentRun, chainTraceRun } from './events.js';
import { requirePath, type BundleFiles } from './files.js';
import { Findings } from './findings.js';
import { baseName, bundleHash, hashFile, MANIFEST_FILE, ROLES } from './manifest.js';
import { pairStepsWithOps } from './pair-steps.js';
import {
  parseManifest,
  parseMeta,
  parseSteps,
  parseTrace,
  parseTranscript,
  requireSchema,
} from './read-records.js';
import { opsOf, TRACE_SCHEMA } from './records.js';
import { decodeUtf8, showName, trimWhiteSpace } from './text.js';

export interface Consistency {
  /** In Cogitator's words; none means verified. */
  readonly issues: readonly string[];
  readonly expected: string;
  readonly actual: string;
}

export interface NamedBytes {
  readonly name: string;
  readonly bytes: Uint8Array;
}

/** File hashes against the manifest, and nothing else. */
export async function checkConsistency(files: BundleFiles): Promise<Consistency> {
  const manifest = await new BundleReader(files, new Findings()).parse(
    await requirePath(files, MANIFEST_FILE),
    parseManifest,
  );
  const hashes = new Map<string, string>();
  for (const role of ROLES) {
    if (manifest[role] === null) continue;
    const path = await requirePath(files, manifest[role]);
    hashes.set(baseName(path), hashFile(await files.read(path)));
  }
  const issues = Object.entries(manifest.artifact_hashes).flatMap(([name, hash]) => {
    if (!hashes.has(name)) return `artifact missing from computed set: ${name}`;
    return hashes.get(name) === hash
      ? []
      : `artifact hash mismatch for ${name}: expected ${hash} got ${hashes.get(name)}`;
  });
  const expected = manifest.bundle_hash;
  const actual = bundleHash(hashes);
  if (expected !== actual) issues.push(`bundle hash mismatch: expected ${expected} got ${actual}`);
  return { issues, expected, actual };
}

/** An agent bundle's root, beside `expect` or else what its root file says. File hashes are ignored. */
export async function recomputeRoot(
  files: BundleFiles,
  expect?: string,
): Promise<{ expected: string; computed: string }> {
  const reader = new BundleReader(files, new Findings());
  const manifest = await reader.parse(await requirePath(files, MANIFEST_FILE), parseManifest);
  const meta = await reader.parse(await requirePath(files, manifest.meta_json), parseMeta);
  const steps = await reader.parse(await requirePath(files, manifest.agent_trace_json), parseSteps);
  const transcript = await reader.parse(
    await requirePath(files, manifest.tool_transcript_json),
    parseTranscript,
  );
  const computed = chainAgentRun(meta.witnessed, pairStepsWithOps(steps, opsOf(transcript))).root;
  if (expect !== undefined) return { expected: trimWhiteSpace(expect), computed };
  if (manifest.witness_root_txt === null) {
    throw new BundleError('missing_file', 'the manifest names no root file; give the root with --expect');
  }
  return {
    expected: trimWhiteSpace(await reader.text(await requirePath(files, manifest.witness_root_txt))),
    computed,
  };
}

/** The root of a run that is a meta.json and a trace.jsonl. */
export function recomputeTraceRoot(meta: NamedBytes, trace: NamedBytes): string {
  const witnessed = prefixErrors(showName(meta.name), () => {
    const parsed = parseMeta(decodeUtf8(meta.bytes)).witnessed;
    requireSchema(parsed.schema_version, TRACE_SCHEMA);
    return parsed;
  });
  return prefixErrors(
    showName(trace.name),
    () => chainTraceRun(witnessed, parseTrace(decodeUtf8(trace.bytes))).root,
  );
}
