import { BundleError, prefixErrors } from './errors.js';
import { parseStrictJson, parseStrictJsonLine } from './json/parse.js';
import { MANIFEST_SCHEMA, TRACE_SCHEMA, TRANSCRIPT_SCHEMA } from './records.js';
import {
  anything,
  arrayOf,
  boolean,
  byKind,
  Cursor,
  keyword,
  mapOf,
  orAbsent,
  orNull,
  orOmitted,
  record,
  string,
  u32,
  u64,
  type QuirkListener,
  type Shape,
} from './shape.js';
import { trimWhiteSpace } from './text.js';
import type * as records from './records.js';

const chaosSummary = record<records.ChaosSummary>({
  enabled: boolean,
  profile: string,
  schedule_version: u32,
  rates: record<records.FaultRates>({
    timeout_per_million: u32,
    corrupt_per_million: u32,
    drop_per_million: u32,
    latency_sim_per_million: u32,
  }),
});

const meta = record<records.Meta>({
  witnessed: record<records.Witnessed>({
    schema_version: u32,
    seed: u64,
    requested_runs: u32,
    executed_runs: u32,
    parallel: boolean,
    parallel_strategy: string,
    case_filter: orNull(u32),
    entropy_sources: arrayOf(string),
    total_rng_calls: u64,
    chaos_profile: orNull(chaosSummary),
    pass_threshold: orNull(string),
    policy_digest: orOmitted(string),
  }),
  provenance: record<records.Provenance>({
    created_at: string,
    git_rev: orNull(string),
    rustc_version: orNull(string),
    cargo_version: orNull(string),
    nix_store_path: orNull(string),
    agent_threads: orNull(u64),
    rayon_threads_requested: orNull(string),
    rayon_threads_resolved: orNull(u64),
    nix_provenance: orNull(
      record<records.NixProvenance>({
        nix_provenance_resolved: orNull(string),
        nix_version: orNull(string),
        nixos_version: orNull(string),
        flake_metadata: orNull(anything),
        current_system: orNull(anything),
      }),
    ),
    variability_factors: arrayOf(string),
  }),
});

const steps = arrayOf(
  record<records.Step>({
    step: u32,
    role: string,
    thought: string,
    action: string,
    tool_requests: arrayOf(record<records.ToolRequest>({ tool_name: string, arguments: anything })),
    is_final: boolean,
  }),
);

const outcome = byKind<records.Outcome>({
  ok: { output: anything, simulated_latency_ms: orOmitted(u64) },
  err: {
    error: record<records.ToolError>({
      error_kind: keyword('timeout', 'drop', 'corrupt', 'tool_error'),
      message: orOmitted(string),
    }),
    simulated_latency_ms: orOmitted(u64),
  },
});

const neverWrittenTimeout: Shape<records.U64> = (value, at) => {
  at.note('unhashed_member', 'is set');
  return u64(value, at);
};

const fault = byKind<records.Fault>({
  timeout: { domain: string, timeout_ms: orOmitted(neverWrittenTimeout) },
  drop: { domain: string },
  corrupt: { domain: string, mask: u64 },
  latency_sim: { domain: string, latency_ms: u64 },
});

const attempt = { step: u32, tool_call_idx: u32, tool_name: string, request: anything };

const transcript = record<records.Transcript>({
  schema_version: schemaVersion(TRANSCRIPT_SCHEMA),
  mode: keyword('live', 'replay'),
  entries: arrayOf(record<records.Call>({ ...attempt, outcome, fault: orOmitted(fault) })),
  phantom_entries: orAbsent(
    arrayOf(
      record<records.Phantom>({
        ...attempt,
        disposition: keyword('blocked', 'phantom'),
        rule_id: orOmitted(string),
        reason: string,
      }),
    ),
  ),
  policy_digest: orAbsent(string),
});

const manifest = record<records.Manifest>({
  schema_version: schemaVersion(MANIFEST_SCHEMA),
  run_id: u32,
  agent: string,
  mode: string,
  meta_json: string,
  agent_trace_json: string,
  tool_transcript_json: string,
  drift_report_json: string,
  hash_chain_txt: string,
  chaos_profile_json: orNull(string),
  witness_root_txt: orNull(string),
  nix_provenance_json: orNull(string),
  artifact_hashes: mapOf(string),
  bundle_hash: string,
  replay_source: orNull(string),
});

const traceEvent = record<records.TraceEvent>({
  schema_version: schemaVersion(TRACE_SCHEMA),
  run_id: u32,
  case_id: string,
  step: u32,
  role: string,
  content: string,
  entropy_bits: u32,
  rng_calls: u32,
});

function schemaVersion(supported: number): Shape<number> {
  return (value, at) => requireSchema(u32(value, at), supported);
}

export function requireSchema(version: number, supported: number): number {
  if (version === supported) return version;
  throw new BundleError(
    'unsupported_schema',
    `schema_version is ${version}, but only ${supported} (Cogitator 2.2) can be verified`,
  );
}

export type RecordParser<T> = (text: string, onQuirk?: QuirkListener) => T;

function parserOf<T>(shape: Shape<T>): RecordParser<T> {
  return (text, onQuirk) => shape(parseStrictJson(text), new Cursor(onQuirk));
}

export const parseMeta = parserOf(meta);
export const parseSteps = parserOf(steps);
export const parseTranscript = parserOf(transcript);
export const parseManifest = parserOf(manifest);

function parseTraceEvent(text: string, line: number, onQuirk?: QuirkListener): records.TraceEvent {
  const value = parseStrictJsonLine(text, line);
  return prefixErrors(`line ${line}`, () => traceEvent(value, new Cursor(onQuirk)));
}

/** The events of a trace.jsonl, one at a time. */
export function* parseTrace(text: string, onQuirk?: QuirkListener): Generator<records.TraceEvent> {
  let last: records.TraceEvent | undefined;
  for (let start = 0, number = 1; start < text.length; number++) {
    let end = text.indexOf('\n', start);
    if (end === -1) end = text.length;
    const line = trimWhiteSpace(text.slice(start, end));
    start = end + 1;
    if (line === '') continue;
    const event = parseTraceEvent(line, number, onQuirk);
    if (last && (event.run_id - last.run_id || event.step - last.step) <= 0) {
      throw new BundleError(
        'inconsistent_run',
        `line ${number} has run ${event.run_id} step ${event.step} after run ${last.run_id} step ${last.step}, but they must rise`,
      );
    }
    yield (last = event);
  }
}
