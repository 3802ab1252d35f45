// How a run was recorded, which a verdict and an audit's row tell alike.
import type { Inspection } from '#bundle';
import type { UncheckedFacts } from './problems/unchecked.js';

/** Each is absent unless it applies. The root covers all but `recovered` and `abandoned`. */
export type RecordingFacts = Pick<
  Inspection,
  'approvals' | 'dropped' | 'recovered' | 'abandoned' | 'observed' | 'observedCalls'
>;

/** What a reader must be told of a whole run, though it fails nothing. */
export const RUN_CAVEATS = ['observed', 'recovered', 'abandoned'] as const;
export type RunCaveat = (typeof RUN_CAVEATS)[number];

/** What each means, to show after its name. */
export const CAVEAT_MEANINGS: Readonly<Record<RunCaveat, string>> = {
  observed: 'its calls were reported after they had run, so no policy could stop one',
  recovered: 'from the journal of a run that did not end',
  abandoned: 'sealed because its agent fell silent or its collector stopped',
};

export function recordingFacts(run: RecordingFacts): RecordingFacts {
  const { approvals, dropped, recovered, abandoned, observed, observedCalls } = run;
  return {
    ...(approvals && { approvals }),
    ...(dropped && { dropped }),
    ...(recovered && { recovered }),
    ...(abandoned && { abandoned }),
    ...(observed && { observed }),
    ...(observedCalls && { observedCalls }),
  };
}

/** What a pass leaves open about these runs. An audit says how many it means; a verdict is about one. */
export function uncheckedRecording(
  runs: readonly RecordingFacts[],
  report: 'verdict' | 'audit',
): UncheckedFacts[] {
  const found = RUN_CAVEATS.flatMap((name): UncheckedFacts[] => {
    const affected = runs.filter((run) => run[name]);
    if (affected.length === 0) return [];
    const count = report === 'audit' && { count: affected.length };
    return [
      name === 'observed' ? { name, ...count } : { name, ...count, dropped: total(affected, 'dropped') },
    ];
  });
  const count = total(runs, 'observedCalls');
  return count === 0 ? found : [...found, { name: 'observed_calls', count }];
}

function total(runs: readonly RecordingFacts[], member: 'dropped' | 'observedCalls'): number {
  return runs.reduce((sum, run) => sum + (run[member] ?? 0), 0);
}
