// Starts an external run's journal, or reads it again with the calls that were open.
import { resolve } from 'node:path';
import { agentMeta, HIDDEN_SOURCE, OBSERVED_SOURCE } from '#bundle';
import { checkRunName } from '#client';
import { requireLogFor } from '../anchoring/log-options.js';
import { Marker } from '../anchoring/marker.js';
import { MAX_WAIT_MS } from '../anchoring/shared-log.js';
import { Capturer } from '../capture.js';
import { checkOptions } from '../check-options.js';
import { Journal } from '../journal/journal.js';
import { StepWriter } from '../journal/step-writer.js';
import { PolicyGate, type Ruling } from '../policy/gate.js';
import type { RecordingParts } from '../recording.js';
import { compareWithMarks, reopenUnsealed } from '../resume-run.js';
import { decodeText } from '../values/encode.js';
import type { ExternalSettings, ExternalStart } from './options.js';
import { readSummary, restoreFrom, type Summary } from './summary.js';

/** Any other role is that of a call which had run before it was reported. */
export const GATED_ROLE = 'assistant';

export interface OpenedRun {
  readonly parts: RecordingParts;
  /** What the policy said of each open call that it did not simply allow. */
  readonly rulings: Summary['rulings'];
  readonly isUnderPolicy: boolean;
  readonly isFromSummary: boolean;
}

export async function startExternal(options: ExternalStart): Promise<OpenedRun> {
  const { out, name, agent = 'agent', labels, log, policy, marks = 'background' } = options;
  checkOptions({ out, name, agent, labels });
  checkRunName(name);
  if (marks !== 'later') requireLogFor(marks, log);
  const capturer = new Capturer();
  const meta = agentMeta({ policyDigest: policy?.digest });
  meta.provenance.created_at = new Date().toISOString();
  if (options.observed) meta.witnessed.entropy_sources.push(OBSERVED_SOURCE);
  if (options.hide) meta.witnessed.entropy_sources.push(HIDDEN_SOURCE);
  const journal = await Journal.create(resolve(out), {
    agent: capturer.name(agent),
    runId: 0,
    meta,
    run: log && name,
    labels: labels && capturer.labels(labels),
  });
  try {
    const parts = partsOf(journal, options);
    await parts.marker?.start();
    return { parts, rulings: {}, isUnderPolicy: true, isFromSummary: false };
  } catch (error) {
    await journal.discard();
    throw error;
  }
}

export async function openExternal(path: string, settings: ExternalSettings): Promise<OpenedRun> {
  const { log, policy, marks = 'background', usesSummary } = settings;
  const hasSamePolicy = ({ heading }: Journal): boolean =>
    heading.meta.witnessed.policy_digest === policy?.digest;
  let summary: Summary | undefined;
  const journal = await reopenUnsealed(resolve(path), (headed) => {
    const read = usesSummary && hasSamePolicy(headed) ? readSummary(headed.folder) : undefined;
    if (read && restoreFrom(read, headed)) summary = read;
    return summary !== undefined;
  });
  try {
    const parts = partsOf(journal, settings);
    const { writer, gate, marker } = parts;
    if (marker) {
      await compareWithMarks(
        journal,
        { ...log!, timeoutMs: Math.min(log!.timeoutMs ?? Infinity, MAX_WAIT_MS) },
        marks,
      );
      // What was acknowledged must reach a bundle even if the log refuses the run. The seal then says why.
      await marker.resume().catch(() => {});
    }
    // A run that started with no log cannot have the marks that are now required.
    const isUnderPolicy = hasSamePolicy(journal) && (marks !== 'require' || marker !== undefined);
    if (summary === undefined) {
      writer.countExisting();
      const rulings = hasSamePolicy(journal) ? judgeAgain(journal, gate) : {};
      return { parts, rulings, isUnderPolicy, isFromSummary: false };
    }
    writer.restore(summary.writer);
    gate.budgets = summary.budgets;
    return { parts, rulings: summary.rulings, isUnderPolicy, isFromSummary: true };
  } catch (error) {
    await journal.close('keep');
    throw error;
  }
}

function partsOf(
  journal: Journal,
  { log, policy, marks = 'background', approve }: ExternalSettings,
): RecordingParts {
  const { run } = journal.heading;
  return {
    journal,
    writer: new StepWriter(journal.eventIndex),
    capturer: new Capturer(),
    gate: new PolicyGate(policy),
    marks: marks === 'later' ? 'background' : marks,
    approve: approve === 'agent' ? undefined : approve,
    marker: log && run !== undefined && marks !== 'later' ? new Marker(log, run, journal) : undefined,
  };
}

/** A verdict depends only on the call and the names of those before it, so the journal need not hold it. */
function judgeAgain({ eventIndex, hiding }: Journal, gate: PolicyGate): Summary['rulings'] {
  const rulings: Record<number, Ruling> = {};
  for (let call = 0; call < eventIndex.calls; call++) {
    const open = eventIndex.unplaced.get(call)?.line;
    const name = decodeText((open?.request ?? eventIndex.opOf(call)!).tool_name).toLowerCase();
    if (open?.role !== GATED_ROLE) gate.count(name);
    else {
      const stored = open.request.arguments;
      const ruling = gate.decide(name, () => (hiding ? hiding.open(stored) : stored));
      if (ruling) rulings[call] = ruling;
    }
  }
  return rulings;
}
