import {
  BundleError,
  inspectBundle,
  transcriptOf,
  type AnsweredStep,
  type Inspection,
  type Json,
  type Op,
  type RunHeading,
  type RunRecords,
} from '#bundle';
import { folderFiles } from '#bundle/node';
import { answerIn, failure, type Answer } from './answer.js';
import { compareTranscripts } from './drift/compare.js';
import { invalidOption, RecorderError } from './errors.js';
import { parseLine } from './journal/event-index.js';
import type { Heading, Journal } from './journal/journal.js';

/** Ends the role of a step that a tool made. A replay runs no tool, so it has to supply those steps itself. */
export const NESTED_ROLE = / within call \d+$/;

/** A verified bundle that answers a run's calls, the n-th by its n-th, whatever is asked. */
export class Replay {
  private readonly ownOps: Op[];
  private nextOp = 0;
  private nextStep = 0;

  private constructor(
    readonly root: string,
    readonly records: RunRecords,
  ) {
    this.ownOps = records.steps.flatMap(({ step, ops }) => (NESTED_ROLE.test(step.role) ? [] : ops));
    this.ownOps.sort(byIndex);
  }

  static async open(path: string): Promise<Replay> {
    const { kind, intact, findings, root, records } = await inspectSource(path);
    if (intact && kind === 'agent') return new Replay(root, records!);
    const cause = intact ? 'it is a trace bundle, which has no tool calls' : findings[0]!.message;
    throw new RecorderError('bad_replay_source', `${path} cannot be replayed: ${cause}`);
  }

  answer(): Answer {
    const op = this.ownOps[this.nextOp++];
    return op
      ? answerIn(op)
      : failure('tool_error', 'the replayed run has no further call to answer this one');
  }

  /** Call after each of the agent's steps: gives the steps that tools made between it and the next. */
  *nestedSteps(): Generator<AnsweredStep> {
    const { steps } = this.records;
    while (NESTED_ROLE.test(steps[++this.nextStep]?.step.role ?? '')) yield steps[this.nextStep]!;
  }

  /** The heading of the bundle that `journal` makes, with its drift from this one. */
  compare({ heading, eventIndex }: Journal): Heading & Required<RunHeading> {
    const replay = {
      source: heading.source!.given,
      policyDigest: heading.meta.witnessed.policy_digest,
      driftIssues: [],
    };
    const recorded = this.records.steps.flatMap(({ ops }) => ops).sort(byIndex);
    const made = Array.from(eventIndex.lines('ops'), parseLine<Op>);
    const driftIssues = [
      ...compareTranscripts(transcriptOf(heading, recorded), transcriptOf({ ...heading, replay }, made)),
      ...made
        .slice(recorded.length)
        .map((op) => ({ type: 'unexpected_tool_request', index: op.tool_call_idx })),
    ] as Json[];
    return { ...heading, replay: { ...replay, driftIssues } };
  }
}

async function inspectSource(path: string): Promise<Inspection> {
  try {
    return await inspectBundle(folderFiles(path), { records: true });
  } catch (error) {
    // A file that the system would not give says nothing of the bundle.
    if (!(error instanceof BundleError) || error.code === 'unreadable') throw error;
    if (error.code === 'not_found' || error.code === 'not_a_bundle')
      throw invalidOption(`there is no bundle to replay: ${error.message}`);
    throw new RecorderError('bad_replay_source', `${path} cannot be replayed: ${error.message}`);
  }
}

const byIndex = (a: Op, b: Op): number => a.tool_call_idx - b.tool_call_idx;
