import type { InspectedBundle } from './bundle-inspector.js';
import type { MatchedBy } from './report.js';
import { fitsSeal, markedEvents, type RunFinder } from './run-finder.js';
import { isInWindow, type LoggedRun, type Scope } from './scope.js';

export interface Match {
  readonly run: LoggedRun;
  readonly matchedBy: MatchedBy;
}

export interface Matching {
  readonly matches: ReadonlyMap<InspectedBundle, Match>;
  /** The first bundle that was matched to each run. */
  readonly firstBundles: ReadonlyMap<LoggedRun, InspectedBundle>;
}

type Rule = readonly [MatchedBy, (bundle: InspectedBundle) => LoggedRun | undefined];

/**
 * Matches each bundle to at most one run. Honest runs share roots and manifests, so each rule is tried on every bundle
 * before a weaker one is tried on any, and a run that has a bundle gets another only when no free run will do.
 */
export function matchBundles(bundles: readonly InspectedBundle[], finder: RunFinder, scope: Scope): Matching {
  const matches = new Map<InspectedBundle, Match>();
  const firstBundles = new Map<LoggedRun, InspectedBundle>();
  const names = new Map(bundles.map((bundle) => [bundle, finder.named(bundle)]));
  const named = (bundle: InspectedBundle): readonly LoggedRun[] => names.get(bundle)!;
  const isFree = (run: LoggedRun): boolean => !firstBundles.has(run);
  const isIntact = ({ problems }: InspectedBundle): boolean => problems.length === 0;
  const ofReceipt = ({ receiptRun }: InspectedBundle): LoggedRun[] => (receiptRun ? [receiptRun] : []);
  const freeFit = (bundle: InspectedBundle, runs: readonly LoggedRun[]): LoggedRun | undefined =>
    runs.find((run) => isFree(run) && fitsSeal(bundle, run));
  const resembles = (bundle: InspectedBundle, run: LoggedRun): boolean => {
    const sealed = run.seal?.entry;
    if (sealed === undefined) return (markedEvents(bundle, run) ?? 0) > 0;
    return (
      run === bundle.receiptRun ||
      [bundle.inspection?.root, bundle.claimedRoot].includes(sealed.root) ||
      (sealed.manifest !== undefined && sealed.manifest === bundle.manifest)
    );
  };

  /** A folder is matched to the run that it is named after, whatever it contains. */
  const byFolderName = (bundle: InspectedBundle): LoggedRun | undefined => {
    const free = named(bundle).filter(isFree);
    const run = free.find((candidate) => resembles(bundle, candidate)) ?? free[0];
    if (run === undefined) return undefined;
    // Names are reused over the years, and a crashed run may have been sealed under another.
    const yields = run.seal ? !isInWindow(run, scope) : markedEvents(bundle, run) !== undefined;
    const other = yields && isIntact(bundle) ? finder.fitting(bundle).find(isFree) : undefined;
    return other !== undefined && isInWindow(other, scope) ? undefined : run;
  };

  /** An unnamed seal stands for any number of identical runs; a named one only for copies of its own bundle. */
  const original = (bundle: InspectedBundle): LoggedRun | undefined =>
    [...named(bundle), ...finder.fitting(bundle)].find((run) => {
      if (!fitsSeal(bundle, run)) return false;
      const first = firstBundles.get(run) ?? bundle;
      return run.name === undefined || first.manifest === bundle.manifest || !fitsSeal(first, run);
    });

  /** Every run with the same metadata has the same mark 0, so that one identifies nothing. */
  const furthestMarked = (bundle: InspectedBundle): LoggedRun | undefined => {
    let best: { run?: LoggedRun; events: number } = { events: 0 };
    for (const run of finder.open) {
      const events = (isFree(run) && markedEvents(bundle, run)) || 0;
      if (events > best.events) best = { run, events };
    }
    return best.run;
  };

  const intact = ([matchedBy, choose]: Rule): Rule => [
    matchedBy,
    (bundle) => (isIntact(bundle) ? choose(bundle) : undefined),
  ];
  const damaged = ([matchedBy, choose]: Rule): Rule => [
    matchedBy,
    (bundle) => (isIntact(bundle) ? undefined : choose(bundle)),
  ];
  const byAnyHash = (accept: (run: LoggedRun) => boolean): Rule[] => [
    ['manifest', ({ manifest }) => finder.find('manifest', manifest).find(accept)],
    ['root', ({ inspection }) => finder.find('root', inspection?.root).find(accept)],
    ['claimed_root', ({ claimedRoot }) => finder.find('root', claimedRoot).find(accept)],
  ];

  const rules: Rule[] = [
    [
      'name',
      (bundle) =>
        freeFit(
          bundle,
          ofReceipt(bundle).filter((run) => named(bundle).includes(run)),
        ),
    ],
    ['name', (bundle) => freeFit(bundle, named(bundle))],
    ['name', (bundle) => named(bundle).find((run) => isFree(run) && run.seal && resembles(bundle, run))],
    ['name', byFolderName],
    // A second copy under the run's name must not pass for an identical run whose bundle is gone.
    ['name', (bundle) => named(bundle).find((run) => fitsSeal(bundle, run) && !bundle.receiptRun)],
    ['receipt', ({ receiptRun }) => receiptRun],
    intact([
      'content',
      ({ inspection, manifest }) => finder.withContent(inspection?.root, manifest).find(isFree),
    ]),
    intact(['content', (bundle) => finder.fitting(bundle).find(isFree)]),
    intact(['content', original]),
    ...byAnyHash(isFree),
    ['marks', furthestMarked],
    ['name', (bundle) => named(bundle)[0]],
    ...byAnyHash(() => true).map(damaged),
  ];

  const intactFirst = bundles.toSorted((a, b) => Number(isIntact(b)) - Number(isIntact(a)));
  for (const [matchedBy, choose] of rules) {
    for (const bundle of intactFirst) {
      const run = matches.has(bundle) ? undefined : choose(bundle);
      if (run === undefined) continue;
      matches.set(bundle, { run, matchedBy });
      if (isFree(run)) firstBundles.set(run, bundle);
    }
  }
  return { matches, firstBundles };
}
