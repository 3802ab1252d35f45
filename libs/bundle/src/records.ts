// Cogitator's records, with its member names. The canonical JSON of each is its stored form.
import type { Json } from './json/value.js';

export const MANIFEST_SCHEMA = 3;
export const TRACE_SCHEMA = 3;
export const TRANSCRIPT_SCHEMA = 4;

export type U64 = number | bigint;
export type Mode = 'live' | 'replay';

export interface FaultRates {
  timeout_per_million: number;
  corrupt_per_million: number;
  drop_per_million: number;
  latency_sim_per_million: number;
}

export interface ChaosSummary {
  enabled: boolean;
  profile: string;
  schedule_version: number;
  rates: FaultRates;
}

/** The half of meta.json that the root covers. */
export interface Witnessed {
  schema_version: number;
  seed: U64;
  requested_runs: number;
  executed_runs: number;
  parallel: boolean;
  parallel_strategy: string;
  case_filter: number | null;
  entropy_sources: string[];
  total_rng_calls: U64;
  chaos_profile: ChaosSummary | null;
  pass_threshold: string | null;
  policy_digest?: string;
}

export interface NixProvenance {
  nix_provenance_resolved: string | null;
  nix_version: string | null;
  nixos_version: string | null;
  flake_metadata: Json;
  current_system: Json;
}

export interface Provenance {
  created_at: string;
  git_rev: string | null;
  rustc_version: string | null;
  cargo_version: string | null;
  nix_store_path: string | null;
  agent_threads: U64 | null;
  rayon_threads_requested: string | null;
  rayon_threads_resolved: U64 | null;
  nix_provenance: NixProvenance | null;
  variability_factors: string[];
}

/** Among the `variability_factors` of a run that was never sealed by its own recorder. */
export const RECOVERED_FACTOR = 'holdfast:recovered-from-journal';
/** There too, if the run was sealed because its agent fell silent or its collector stopped. */
export const ABANDONED_FACTOR = 'holdfast:abandoned';
/** In `witnessed.entropy_sources`, if the calls were reported after they had run, so that no policy could stop one. */
export const OBSERVED_SOURCE = 'holdfast:observed';
/** In any other run, the role of a step whose call was reported only after it had run. */
export const OBSERVED_ROLE = 'observed';

export interface Meta {
  witnessed: Witnessed;
  provenance: Provenance;
}

export interface ToolRequest {
  tool_name: string;
  arguments: Json;
}

export interface Step {
  step: number;
  role: string;
  thought: string;
  action: string;
  tool_requests: ToolRequest[];
  is_final: boolean;
}

export interface ToolError {
  error_kind: 'timeout' | 'drop' | 'corrupt' | 'tool_error';
  message?: string;
}

export type Outcome =
  | { kind: 'ok'; output: Json; simulated_latency_ms?: U64 }
  | { kind: 'err'; error: ToolError; simulated_latency_ms?: U64 };

export type Fault =
  | { kind: 'timeout'; domain: string; timeout_ms?: U64 }
  | { kind: 'drop'; domain: string }
  | { kind: 'corrupt'; domain: string; mask: U64 }
  | { kind: 'latency_sim'; domain: string; latency_ms: U64 };

interface Attempt {
  step: number;
  tool_call_idx: number;
  tool_name: string;
  request: Json;
}

/** A call that was executed. */
export interface Call extends Attempt {
  outcome: Outcome;
  fault?: Fault;
}

/** A call that the policy refused. */
export interface Phantom extends Attempt {
  disposition: 'blocked' | 'phantom';
  rule_id?: string;
  reason: string;
}

export type Op = Call | Phantom;

export function isCall(op: Op): op is Call {
  return 'outcome' in op;
}

/** Its answer is lost, though its tool may have run. An injected fault only pretends that. */
export function isDrop(op: Op): boolean {
  return isCall(op) && op.outcome.kind === 'err' && op.outcome.error.error_kind === 'drop' && !op.fault;
}

export interface Transcript {
  schema_version: number;
  mode: Mode;
  entries: Call[];
  phantom_entries?: Phantom[];
  policy_digest?: string;
}

export function opsOf({ entries, phantom_entries = [] }: Transcript): Op[] {
  return [...entries, ...phantom_entries];
}

export interface Manifest {
  schema_version: number;
  run_id: number;
  agent: string;
  mode: string;
  meta_json: string;
  agent_trace_json: string;
  tool_transcript_json: string;
  drift_report_json: string;
  hash_chain_txt: string;
  chaos_profile_json: string | null;
  witness_root_txt: string | null;
  nix_provenance_json: string | null;
  artifact_hashes: Record<string, string>;
  bundle_hash: string;
  replay_source: string | null;
}

/** One line of trace.jsonl. */
export interface TraceEvent {
  schema_version: number;
  run_id: number;
  case_id: string;
  step: number;
  role: string;
  content: string;
  entropy_bits: number;
  rng_calls: number;
}
