import {
  BundleError,
  DETAILS_FILE,
  hiddenMembers,
  inspectBundle,
  OPENINGS_FILE,
  readCallDetails,
  transcriptOf,
  type CallDetails,
  type AnsweredStep,
  type Inspection,
  type Json,
  type Op,
  type Opening,
  type RunHeading,
  type RunRecords,
} from '#bundle';
import { folderFiles } from '#bundle/node';
import { compareTranscripts } from '../drift/compare.js';
import { invalidOption, RecorderError } from '../errors.js';
import { maskSizes, type EarlierOpenings } from '../hiding/hiding.js';
import { openedSteps, positionOf } from '../hiding/opened-steps.js';
import type { Heading, Journal } from '../journal/journal.js';
import { parseLine } from '../journal/lines.js';

/** A bundle that is being replayed. It has been checked against itself. */
export class ReplaySource {
  private readonly byPosition = new Map<string, Opening | undefined>();

  private constructor(
    readonly root: string,
    readonly stateAt: Inspection['stateAt'],
    readonly records: RunRecords,
    private readonly details: readonly CallDetails[],
  ) {
    for (const { member, call, step, digest } of records.openings ? hiddenMembers(records.steps) : [])
      this.byPosition.set(positionOf(member, call ?? step), records.openings!.get(digest));
  }

  readonly openingAt: EarlierOpenings = (member, at) => this.byPosition.get(positionOf(member, at));

  /** To `compare` with it takes no hidden values. */
  static async open(path: string, purpose: 'replay' | 'compare' = 'replay'): Promise<ReplaySource> {
    let cause: string;
    try {
      const files = folderFiles(path);
      const { kind, intact, findings, root, stateAt, records, hidden } = await inspectBundle(files, {
        records: true,
      });
      const details = intact && kind === 'agent' && (await readCallDetails(files, records!.manifest!));
      const missing = purpose === 'replay' ? (hidden?.missing.length ?? 0) : 0;
      if (details && missing === 0) return new ReplaySource(root, stateAt, records!, details);
      if (!intact) cause = findings[0]!.message;
      else if (missing > 0)
        cause = `${missing} of its hidden values ${missing === 1 ? 'is' : 'are'} withheld or erased, and a replay needs all of ${OPENINGS_FILE}`;
      else if (kind === 'trace') cause = 'it is a trace bundle, which has no tool calls';
      else cause = `${DETAILS_FILE} is not as the recorder writes it`;
    } catch (error) {
      // A file that the system would not give says nothing of the bundle.
      if (!(error instanceof BundleError) || error.code === 'unreadable') throw error;
      if (error.code === 'not_found' || error.code === 'not_a_bundle')
        throw invalidOption(`there is no bundle to replay: ${error.message}`);
      cause = error.message;
    }
    throw new RecorderError('bad_replay_source', `${path} cannot be replayed: ${cause}`);
  }

  /** The steps and the details as they would be without hiding. */
  opened(): [readonly AnsweredStep[], readonly CallDetails[]] {
    const steps = openedSteps(this.records, (digest) => {
      throw new RecorderError('bad_replay_source', `the hidden value ${digest} is withheld or erased`);
    });
    const details = this.details.map((each) => {
      const [sizes, salt] = [each.form?.sizes, this.openingAt('arguments', each.call)?.salt];
      if (!Array.isArray(sizes) || salt === undefined) return each;
      return { ...each, form: { ...each.form, sizes: maskSizes(sizes.map(Number), salt) } };
    });
    return [steps, details];
  }

  /** The heading of the bundle that `journal` makes, with its drift from this one. */
  compare({ heading, eventIndex }: Journal): Heading & Required<RunHeading> {
    const replay = {
      source: heading.source!.given,
      policyDigest: heading.meta.witnessed.policy_digest,
      driftIssues: [],
    };
    const recorded = this.records.steps.flatMap(({ ops }) => ops).sort(byIndex);
    const made = Array.from(eventIndex.ops(), parseLine<Op>);
    const driftIssues = [
      ...compareTranscripts(transcriptOf(heading, recorded), transcriptOf({ ...heading, replay }, made)),
      ...made
        .slice(recorded.length)
        .map((op) => ({ type: 'unexpected_tool_request', index: op.tool_call_idx })),
    ] as Json[];
    return { ...heading, replay: { ...replay, driftIssues } };
  }
}

const byIndex = (a: Op, b: Op): number => a.tool_call_idx - b.tool_call_idx;
