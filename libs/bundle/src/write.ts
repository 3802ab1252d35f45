import { utf8 } from '#tlog';
import { chainAgentRun } from './events.js';
import { HashChainFile } from './hash-chain-file.js';
import { canonicalJson } from './json/canonical.js';
import type { Json } from './json/value.js';
import { bundleHash, hashFile, MANIFEST_FILE, STANDARD_NAMES } from './manifest.js';
import { orderByIndex, pairStepsWithOps } from './pair-steps.js';
import {
  isCall,
  MANIFEST_SCHEMA,
  TRACE_SCHEMA,
  TRANSCRIPT_SCHEMA,
  type ChaosSummary,
  type Manifest,
  type Meta,
  type Mode,
  type Op,
  type Step,
  type Transcript,
  type U64,
} from './records.js';

export interface AgentRun {
  readonly agent: string;
  readonly meta: Meta;
  readonly steps: readonly Step[];
  readonly ops: readonly Op[];
  readonly runId?: number;
  /** Makes it a replay, of the bundle at `source`, whose policy digest its transcript carries over. */
  readonly replay?: {
    readonly source: string;
    readonly policyDigest?: string;
    readonly driftIssues: readonly Json[];
  };
}

export interface FormattedBundle {
  readonly root: string;
  readonly manifestHash: string;
  /** By file name. The manifest is last, so that writing in this order never shows half a bundle as whole. */
  readonly files: ReadonlyMap<string, Uint8Array>;
}

const NO_FAULTS: ChaosSummary = {
  enabled: false,
  profile: 'none',
  schedule_version: 1,
  rates: { timeout_per_million: 0, corrupt_per_million: 0, drop_per_million: 0, latency_sim_per_million: 0 },
};

/** The metadata that Cogitator records for an agent run, with empty provenance. */
export function agentMeta({
  seed = 0,
  policyDigest,
  chaos = NO_FAULTS,
}: { seed?: U64; policyDigest?: string; chaos?: ChaosSummary } = {}): Meta {
  return {
    witnessed: {
      schema_version: TRACE_SCHEMA,
      seed,
      requested_runs: 1,
      executed_runs: 1,
      parallel: false,
      parallel_strategy: 'sequential',
      case_filter: null,
      entropy_sources: [
        'rng:StdRng(seed)',
        'tooling:stubbed-or-replay',
        ...(chaos.enabled ? ['chaos:fault-schedule'] : []),
      ],
      total_rng_calls: 0,
      chaos_profile: structuredClone(chaos),
      pass_threshold: null,
      policy_digest: policyDigest,
    },
    provenance: {
      created_at: '',
      git_rev: null,
      rustc_version: null,
      cargo_version: null,
      nix_store_path: null,
      agent_threads: null,
      rayon_threads_requested: null,
      rayon_threads_resolved: null,
      nix_provenance: null,
      variability_factors: [],
    },
  };
}

/** A record as it is stored in its file. */
export function formatRecord(record: unknown): string {
  return `${canonicalJson(record)}\n`;
}

/** What is known of a run besides its steps and ops. */
export type RunHeading = Omit<AgentRun, 'steps' | 'ops'>;

/** Every file of an agent bundle, byte for byte as Cogitator writes it. */
export function formatBundle({ steps, ops, ...heading }: AgentRun): FormattedBundle {
  const { root } = chainAgentRun(heading.meta.witnessed, pairStepsWithOps(steps, ops));
  const ordered = orderByIndex(ops);
  const chain = new HashChainFile();
  const chainLines = [...steps.map((step) => chain.step(step)), ...ordered.map((op) => chain.op(op))];
  const texts = formatSmallFiles(heading, root)
    .set(STANDARD_NAMES.agent_trace_json, formatRecord(steps))
    .set(STANDARD_NAMES.tool_transcript_json, formatRecord(transcriptOf(heading, ordered)))
    .set(STANDARD_NAMES.hash_chain_txt, `${chainLines.join('\n')}\n`);
  const files = new Map([...texts].map(([name, text]) => [name, utf8(text)]));
  const manifest = formatManifest(
    heading,
    new Map([...files].map(([name, bytes]) => [name, hashFile(bytes)])),
  );
  return { root, manifestHash: hashFile(manifest), files: files.set(MANIFEST_FILE, utf8(manifest)) };
}

/** By name, the files that do not grow with the run's steps and ops. */
export function formatSmallFiles({ meta, replay }: RunHeading, root: string): Map<string, string> {
  const { witnessed, provenance } = meta;
  const issues = replay?.driftIssues ?? [];
  const files = new Map<string, string>([
    [STANDARD_NAMES.meta_json, formatRecord(meta)],
    [
      STANDARD_NAMES.drift_report_json,
      formatRecord({ schema_version: 3, drifted: issues.length > 0, issues }),
    ],
    [STANDARD_NAMES.witness_root_txt, `${root}\n`],
  ]);
  if (witnessed.chaos_profile) {
    const profile = { ...witnessed.chaos_profile, schema_version: 1, seed: witnessed.seed };
    files.set(STANDARD_NAMES.chaos_profile_json, formatRecord(profile));
  }
  if (provenance.nix_provenance) {
    files.set(STANDARD_NAMES.nix_provenance_json, formatRecord(provenance.nix_provenance));
  }
  return files;
}

/** `hashes` has the SHA-256 of each other file, by name. `extraFile` is the one that is listed as Nix provenance. */
export function formatManifest(
  heading: RunHeading,
  hashes: ReadonlyMap<string, string>,
  extraFile: string = STANDARD_NAMES.nix_provenance_json,
): string {
  const ifWritten = (name: string): string | null => (hashes.has(name) ? name : null);
  return formatRecord({
    schema_version: MANIFEST_SCHEMA,
    run_id: heading.runId ?? 0,
    agent: heading.agent,
    mode: modeOf(heading),
    ...STANDARD_NAMES,
    chaos_profile_json: ifWritten(STANDARD_NAMES.chaos_profile_json),
    nix_provenance_json: ifWritten(extraFile),
    artifact_hashes: Object.fromEntries(hashes),
    bundle_hash: bundleHash(hashes),
    replay_source: heading.replay?.source ?? null,
  } satisfies Manifest);
}

const modeOf = ({ replay }: RunHeading): Mode => (replay ? 'replay' : 'live');

/** `ops` are in the order of their indexes. */
export function transcriptOf(heading: RunHeading, ops: readonly Op[]): Transcript {
  const { policyDigest } = heading.replay ?? { policyDigest: heading.meta.witnessed.policy_digest };
  const phantoms = ops.filter((op) => 'disposition' in op);
  return {
    schema_version: TRANSCRIPT_SCHEMA,
    mode: modeOf(heading),
    entries: ops.filter(isCall),
    phantom_entries: phantoms.length > 0 ? phantoms : undefined,
    policy_digest: policyDigest || undefined,
  };
}
