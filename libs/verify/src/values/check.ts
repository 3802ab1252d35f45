import { counted } from '../problems/describe.js';
import { toProblem } from '../problems/errors.js';
import { failed, passed, problemsIn, type Outcome, type Verification } from '../steps.js';
import { countValues, erasedValues, judgeErasures, unfinishedErasures, type Verify } from './erasures.js';

/** For a hidden run. `verify` judges each of its erasures, which is a bundle too. */
export async function checkValues(state: Verification, verify: Verify): Promise<Outcome> {
  const { options, notes } = state;
  const bundle = state.bundle!;
  const hidden = bundle.hidden!;
  const judged = await judgeErasures(bundle.root, state.seal?.entry, options, verify);
  const erased = erasedValues(hidden, judged.counting);
  const counts = countValues(hidden, erased);
  state.values = { ...judged, erased, counts };
  notes.push(
    ...judged.rejected.map(({ path, cause }) => `the erasure ${path} does not count: ${cause}`),
    ...judged.counting.flatMap(({ path, unchecked = [] }) =>
      unchecked.map(({ message }) => `the erasure ${path} counts, but ${message}`),
    ),
    ...unfinishedErasures(hidden, judged.counting),
  );

  const problems = problemsIn(bundle, 'values');
  if (problems.length > 0) return failed(problems);
  const { shown, withheld } = counts;
  const total = shown + hidden.missing.length;
  if (options.requireValues && withheld > 0) {
    const undecided = new Set(judged.rejected.flatMap((erasure) => erasure.undecided ?? []));
    // Where a seal was sought and not proved, that is the fault, and no erasure could be judged.
    const isUnsealed = options.trust !== undefined && state.seal === undefined && judged.rejected.length > 0;
    const mayBeErased =
      isUnsealed || hidden.missing.every((digest) => erased.has(digest) || undecided.has(digest));
    const kind = mayBeErased ? 'erasure_unchecked' : 'values_withheld';
    return failed([toProblem({ kind, withheld, total, demanded: true }, options.wording)]);
  }
  return passed(
    shown === total
      ? `${counted(total, 'hidden value')} shown, each as it was recorded`
      : `${shown} of ${counted(total, 'hidden value')} shown, each as it was recorded; ${withheld} withheld, ${erased.size} erased`,
  );
}
