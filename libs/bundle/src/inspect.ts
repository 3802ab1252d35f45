import { BundleReader } from './bundle-reader.js';
import type { WitnessChain } from './chain.js';
import { BundleError, prefixErrors } from './errors.js';
import { chainAgentRun, chainTraceRun } from './events.js';
import { missingFile, requirePath, type BundleFiles } from './files.js';
import { Findings } from './findings.js';
import { isHiddenRun } from './hidden/commitment.js';
import { hiddenMembers } from './hidden/members.js';
import { OPENINGS_FILE, OpeningsFile } from './hidden/openings.js';
import type { ApprovalCounts, CallCounts, Inspection, RunRecords } from './inspection.js';
import { checkNameClashes, checkOtherFiles, type Layout } from './layout.js';
import { hashFile, MANIFEST_FILE, ROLES, STANDARD_NAMES, TRACE_FILE } from './manifest.js';
import { matchRecorderSteps } from './match-recorder-steps.js';
import { pairStepsWithOps, type AnsweredStep } from './pair-steps.js';
import {
  parseManifest,
  parseMeta,
  parseSteps,
  parseTrace,
  parseTranscript,
  requireSchema,
} from './read-records.js';
import {
  ABANDONED_FACTOR,
  isCall,
  isDrop,
  OBSERVED_ROLE,
  OBSERVED_SOURCE,
  opsOf,
  RECOVERED_FACTOR,
  TRACE_SCHEMA,
  type Manifest,
  type Op,
  type Transcript,
  type Witnessed,
} from './records.js';
import { decodeUtf8, showName } from './text.js';

export interface InspectOptions {
  /** Skips the file hashes, and the files that do not feed the root. */
  readonly rootOnly?: boolean;
  /** Returns the parsed run as well, which keeps it in memory. */
  readonly records?: boolean;
}

interface Run extends Pick<
  Inspection,
  'kind' | 'manifestHash' | 'agent' | 'mode' | 'calls' | 'dropped' | 'approvals' | 'hidden'
> {
  readonly chain: WitnessChain;
  readonly records: RunRecords;
  readonly rootFile?: { readonly path: string; readonly bytes: Uint8Array };
}

/**
 * Checks a bundle against itself, reading each file once. Throws a BundleError where there is no root to
 * compute; all else is a finding. Whether the root is the true one, only a log can say.
 */
export async function inspectBundle(files: BundleFiles, options: InspectOptions = {}): Promise<Inspection> {
  const findings = new Findings();
  let run: Run;
  try {
    run = await readRun(files, options, findings);
  } catch (error) {
    throw error instanceof BundleError ? withChangedFiles(error, findings) : error;
  }
  const { chain, records, rootFile, ...summary } = run;
  const claimedRoot = rootFile && checkClaimedRoot(rootFile, chain.root, findings);
  const listed = findings.list();
  return {
    ...summary,
    root: chain.root,
    claimedRoot,
    intact: listed.every(({ scope }) => scope === 'note'),
    findings: listed,
    policyDigest: records.meta.witnessed.policy_digest,
    ...howRecorded(records),
    events: chain.events,
    stateAt: chain.stateAt.bind(chain),
    ...(options.records && { records }),
  };
}

async function readRun(files: BundleFiles, options: InspectOptions, findings: Findings): Promise<Run> {
  const manifestPath = await files.resolve(MANIFEST_FILE);
  if (manifestPath !== undefined) return readAgentRun(files, manifestPath, options, findings);
  const tracePath = await files.resolve(TRACE_FILE);
  if (tracePath !== undefined) return readTraceRun(files, tracePath, options, findings);
  const remains = await Promise.all(Object.values(STANDARD_NAMES).map((name) => files.resolve(name)));
  const lacks = `it has neither ${MANIFEST_FILE} nor ${TRACE_FILE}`;
  throw remains.some((path) => path !== undefined)
    ? new BundleError('missing_file', `a file is missing from the bundle: ${lacks}`)
    : new BundleError('not_a_bundle', `this is not a Cogitator bundle: ${lacks}`);
}

async function readAgentRun(
  files: BundleFiles,
  manifestPath: string,
  { records, rootOnly }: InspectOptions,
  findings: Findings,
): Promise<Run> {
  const manifestBytes = await files.read(manifestPath);
  const manifest = prefixErrors(MANIFEST_FILE, () =>
    parseManifest(decodeUtf8(manifestBytes), findings.quirksOf(MANIFEST_FILE)),
  );

  const layout: Layout = {};
  const missing: string[] = [];
  for (const role of ROLES) {
    const path = manifest[role];
    if (path === null) continue;
    layout[role] = await files.resolve(path);
    if (layout[role] !== undefined) continue;
    missing.push(path);
    if (!rootOnly) findings.missing(path);
  }
  const { meta_json, agent_trace_json, tool_transcript_json, witness_root_txt, ...diagnostics } = layout;
  if (!meta_json || !agent_trace_json || !tool_transcript_json) throw missingFile(missing[0]!);
  checkNameClashes(layout, findings);

  const reader = new BundleReader(files, findings, rootOnly ? undefined : manifest);
  const meta = await reader.parse(meta_json, parseMeta);
  const isHidden = isHiddenRun(meta.witnessed);
  const openingsPath = isHidden ? await files.resolve(OPENINGS_FILE) : undefined;
  const others = [MANIFEST_FILE, manifestPath, ...(openingsPath ? [OPENINGS_FILE, openingsPath] : [])];
  await checkOtherFiles(files, layout, others, findings);
  const openingsFile = isHidden
    ? new OpeningsFile(openingsPath ? await files.read(openingsPath) : undefined, findings, records === true)
    : undefined;
  const trace = await reader.parse(agent_trace_json, parseSteps);
  const transcript = await reader.parse(tool_transcript_json, parseTranscript);
  const rootFile = await readRootFile(reader, witness_root_txt);
  for (const path of rootOnly ? [] : Object.values(diagnostics)) if (path) await reader.read(path);
  reader.checkRemainingHashes(missing);
  checkAgreement(meta.witnessed, transcript, manifest, findings);

  const ops = opsOf(transcript);
  const steps = pairStepsWithOps(trace, ops);
  const approvals = checkRecorderSteps(steps, manifest.agent_trace_json, findings);
  const dropped = ops.filter(isDrop).length;
  const hidden = openingsFile?.match(hiddenMembers(steps));
  return {
    kind: 'agent',
    manifestHash: hashFile(manifestBytes),
    agent: manifest.agent,
    mode: transcript.mode,
    calls: countCalls(ops),
    ...(dropped > 0 && { dropped }),
    ...(approvals && { approvals }),
    ...(hidden && { hidden }),
    chain: chainAgentRun(meta.witnessed, steps),
    records: {
      meta,
      manifest,
      steps,
      traceEvents: [],
      ...(openingsFile && { openings: openingsFile.openings }),
    },
    rootFile,
  };
}

async function readTraceRun(
  files: BundleFiles,
  tracePath: string,
  { records, rootOnly }: InspectOptions,
  findings: Findings,
): Promise<Run> {
  const layout = {
    meta_json: await requirePath(files, STANDARD_NAMES.meta_json),
    witness_root_txt: await files.resolve(STANDARD_NAMES.witness_root_txt),
  };
  if (layout.witness_root_txt === undefined && !rootOnly) findings.missing(STANDARD_NAMES.witness_root_txt);
  await checkOtherFiles(files, layout, [TRACE_FILE, tracePath], findings);

  const reader = new BundleReader(files, findings);
  const meta = await reader.parse(layout.meta_json, parseMeta);
  prefixErrors(STANDARD_NAMES.meta_json, () => requireSchema(meta.witnessed.schema_version, TRACE_SCHEMA));
  const events = parseTrace(await reader.text(tracePath), findings.quirksOf(TRACE_FILE));
  const traceEvents = records ? prefixErrors(TRACE_FILE, () => [...events]) : undefined;
  return {
    kind: 'trace',
    calls: countCalls([]),
    chain: prefixErrors(TRACE_FILE, () => chainTraceRun(meta.witnessed, traceEvents ?? events)),
    records: { meta, steps: [], traceEvents: traceEvents ?? [] },
    rootFile: await readRootFile(reader, layout.witness_root_txt),
  };
}

async function readRootFile(reader: BundleReader, path: string | undefined): Promise<Run['rootFile']> {
  return path === undefined ? undefined : { path, bytes: await reader.read(path) };
}

/** What a bundle says twice, once outside the root, must agree. */
function checkAgreement(
  witnessed: Witnessed,
  transcript: Transcript,
  manifest: Manifest,
  findings: Findings,
): void {
  const transcriptFile = manifest.tool_transcript_json;
  if (witnessed.schema_version !== TRACE_SCHEMA) {
    findings.add(
      'unsupported_schema',
      manifest.meta_json,
      `the witnessed schema_version is ${witnessed.schema_version}, where Cogitator writes ${TRACE_SCHEMA}`,
    );
  }
  // The reverse is honest: Cogitator's drift demo calls a live rerun a replay in its manifest.
  if (transcript.mode === 'replay' && manifest.mode !== 'replay') {
    findings.add(
      'mode_mismatch',
      transcriptFile,
      `the transcript's mode is ${transcript.mode}, but the manifest's is ${showName(manifest.mode)}`,
    );
  }
  // A replay carries its source's digest in the transcript, whatever policy it was itself given.
  const [covered, stated] = [witnessed, transcript].map(({ policy_digest }) => policy_digest || 'none');
  if (transcript.mode === 'live' && (witnessed.policy_digest ?? '') !== (transcript.policy_digest ?? '')) {
    findings.add(
      'policy_digest_mismatch',
      transcriptFile,
      `the transcript's policy digest is ${showName(stated!)}, but the one that the root covers is ${showName(covered!)}`,
    );
  }
}

function checkRecorderSteps(
  steps: readonly AnsweredStep[],
  traceFile: string,
  findings: Findings,
): ApprovalCounts | undefined {
  const { started, problems } = matchRecorderSteps(steps);
  for (const problem of problems) findings.add('recorder_step_mismatch', traceFile, problem);
  const counts = { approved: 0, denied: 0 };
  for (const { approval } of started.values())
    if (approval) counts[approval.decision.approved ? 'approved' : 'denied']++;
  return counts.approved + counts.denied > 0 ? counts : undefined;
}

function checkClaimedRoot(
  { path, bytes }: NonNullable<Run['rootFile']>,
  root: string,
  findings: Findings,
): string | undefined {
  const text = new TextDecoder().decode(bytes).trim().toLowerCase();
  const claimed = /^[0-9a-f]{64}$/.test(text) ? text : undefined;
  if (claimed !== root) {
    findings.add(
      'root_mismatch',
      path,
      claimed
        ? `the run was changed after it was recorded: its contents give root ${root}, but ${showName(path)} says ${claimed}`
        : `${showName(path)} does not hold a root of 64 hex digits; the run's contents give ${root}`,
    );
  }
  return claimed;
}

function countCalls(ops: readonly Op[]): CallCounts {
  const counts = { executed: 0, blocked: 0, phantom: 0 };
  for (const op of ops) counts[isCall(op) ? 'executed' : op.disposition]++;
  return counts;
}

function howRecorded({
  meta,
  steps,
}: RunRecords): Pick<Inspection, 'recovered' | 'abandoned' | 'observed' | 'observedCalls'> {
  const factors = meta.provenance.variability_factors;
  const isObserved = meta.witnessed.entropy_sources.includes(OBSERVED_SOURCE);
  const observedCalls = isObserved
    ? 0
    : steps.filter(({ step }) => step.role === OBSERVED_ROLE).flatMap(({ ops }) => ops.filter(isCall)).length;
  return {
    ...(factors.includes(RECOVERED_FACTOR) && { recovered: true }),
    ...(factors.includes(ABANDONED_FACTOR) && { abandoned: true }),
    ...(isObserved && { observed: true }),
    ...(observedCalls > 0 && { observedCalls }),
  };
}

/** A run that no longer parses or adds up was most likely edited, and the hashes show where. */
function withChangedFiles(error: BundleError, findings: Findings): BundleError {
  const changed = findings.list().filter(({ code }) => code === 'file_changed');
  return new BundleError(error.code, [error, ...changed].map(({ message }) => message).join('; '));
}
