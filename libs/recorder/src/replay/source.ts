import {
  BundleError,
  DETAILS_FILE,
  inspectBundle,
  readCallDetails,
  transcriptOf,
  type CallDetails,
  type Inspection,
  type Json,
  type Op,
  type RunHeading,
  type RunRecords,
} from '#bundle';
import { folderFiles } from '#bundle/node';
import { compareTranscripts } from '../drift/compare.js';
import { invalidOption, RecorderError } from '../errors.js';
import type { Heading, Journal } from '../journal/journal.js';
import { parseLine } from '../journal/lines.js';

/** A bundle that is being replayed. It has been checked against itself. */
export class ReplaySource {
  private constructor(
    readonly root: string,
    readonly stateAt: Inspection['stateAt'],
    readonly records: RunRecords,
    readonly details: readonly CallDetails[],
  ) {}

  static async open(path: string): Promise<ReplaySource> {
    let cause: string;
    try {
      const files = folderFiles(path);
      const { kind, intact, findings, root, stateAt, records } = await inspectBundle(files, {
        records: true,
      });
      const details = intact && kind === 'agent' && (await readCallDetails(files, records!.manifest!));
      if (details) return new ReplaySource(root, stateAt, records!, details);
      if (!intact) cause = findings[0]!.message;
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
