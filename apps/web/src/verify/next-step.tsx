import type { VNode } from 'preact';
import { splitRunName, type Remedy, type Verdict } from '#verify';
import type { DemandFields, Job } from './worker/protocol.js';

/** What a verdict may offer to do. */
export interface Controls {
  readonly job: Job;
  /** The trust file is the user's, not the one that the log proposes. */
  readonly ownKey: boolean;
  readonly onDemands: (changed: Partial<DemandFields>) => void;
  readonly onClearDemands: () => void;
  readonly onRetry: () => void;
}

const REMEDIES: Record<Remedy, string> = {
  fix_options: 'Correct the field that is named above.',
  drop_recorder_from_run: 'Leave the recorder’s name out of the run.',
  give_bundle: 'Give the bundle’s whole folder, or the zip that it came in.',
  give_trust: 'Choose a trust file, above.',
  check_trust:
    'Check that the trust file is this log’s. A receipt that was saved before the witnesses cosigned never gains their cosignatures: ask for a new one, or let the log’s page ask the log.',
  get_receipt: 'Ask the sender for the receipt, a file that ends in .tlog-proof, and add it here.',
  get_mark_proofs: 'Ask the sender for a new zip from “holdfast export”, or let the log’s page ask the log.',
  get_original: 'Do not rely on this bundle. Ask its recorder for the original and its receipt.',
  restore_files: 'Ask the sender for an untouched copy, such as a zip from “holdfast export”.',
  restore_line_ends:
    'Ask for a zip from “holdfast export”, or put the line “* -text” in .gitattributes and check it out again.',
  report_rewrite:
    'Do not rely on this bundle. Ask its recorder for the original, and why another was sealed.',
  check_demands: 'Check what you asked for. If that is right, this is not the bundle that you were after.',
  ask_for_values: 'Ask the sender for the withheld values, or for their erasure and its receipt.',
  finish_run: 'Ask its recorder to finish the run, and to send it again.',
  try_again: 'This says nothing against the bundle. Try again once the cause is gone.',
  check_clock: 'Check this device’s clock. If it is right, tell the log’s operator.',
  tell_operator: 'Keep the bundle and its receipt, and show them to the log’s operator.',
};

const NOT_ANCHORED =
  'If the run has only just ended, check again. Otherwise do not rely on it: ask its recorder for the receipt.';
const LOGS_OWN_DEMANDS =
  'The page goes by the trust file that the log offers today, which may demand more witnesses than yours. Choose your own, above.';

export function NextStep({
  verdict: { code, remedy },
  controls,
}: {
  verdict: Verdict;
  controls: Controls;
}): VNode {
  const { job, ownKey, onRetry, onClearDemands } = controls;
  const asksLog = job.log !== undefined && !job.demands.offline;
  // The log may answer otherwise later.
  const mayChange = ['not_anchored', 'quorum_not_met', 'marks_unavailable'].includes(code!) && asksLog;
  return (
    <div class="next-step">
      <p>
        <strong>What to do.</strong> {code === 'quorum_not_met' && !ownKey && `${LOGS_OWN_DEMANDS} `}
        {code === 'not_anchored' ? NOT_ANCHORED : REMEDIES[remedy!]}
      </p>
      {(mayChange || remedy === 'try_again') && <button onClick={onRetry}>Check again</button>}
      {remedy === 'drop_recorder_from_run' && <SplitRun controls={controls} />}
      {remedy === 'check_demands' && <button onClick={onClearDemands}>Clear what I asked for</button>}
    </div>
  );
}

/** It is offered and never assumed, since a run's own name may start with its recorder's. */
export function SplitRun({ controls: { job, onDemands } }: { controls: Controls }): VNode | null {
  const meant = splitRunName({ recorder: job.demands.recorder.trim() || undefined, run: job.demands.run });
  if (meant === undefined) return null;
  return (
    <button onClick={() => onDemands(meant)}>
      Check as run {meant.run} of {meant.recorder}
    </button>
  );
}
