import type { Exhibit } from './exhibit.js';
import type { Tie } from './report.js';
import { fitsSeal, markedEvents, type RunFinder } from './run-finder.js';
import { isInWindow, type LoggedRun, type Scope } from './scope.js';

export interface Match {
  readonly run: LoggedRun;
  readonly tie: Tie;
}

export interface Matching {
  readonly matches: ReadonlyMap<Exhibit, Match>;
  /** The first bundle that was tied to each run. */
  readonly holders: ReadonlyMap<LoggedRun, Exhibit>;
}

type Rule = readonly [Tie, (exhibit: Exhibit) => LoggedRun | undefined];

/**
 * Ties each bundle to at most one run. Honest runs share roots and manifests, so each rule is tried on every bundle
 * before a weaker one is tried on any, and a run that has a bundle gets another only when no free run will do.
 */
export function matchBundles(exhibits: readonly Exhibit[], finder: RunFinder, scope: Scope): Matching {
  const matches = new Map<Exhibit, Match>();
  const holders = new Map<LoggedRun, Exhibit>();
  const names = new Map(exhibits.map((exhibit) => [exhibit, finder.named(exhibit)]));
  const named = (exhibit: Exhibit): readonly LoggedRun[] => names.get(exhibit)!;
  const isFree = (run: LoggedRun): boolean => !holders.has(run);
  const isIntact = ({ problems }: Exhibit): boolean => problems.length === 0;
  const ofReceipt = ({ receiptRun }: Exhibit): LoggedRun[] => (receiptRun ? [receiptRun] : []);
  const freeFit = (exhibit: Exhibit, runs: readonly LoggedRun[]): LoggedRun | undefined =>
    runs.find((run) => isFree(run) && fitsSeal(exhibit, run));
  const resembles = (exhibit: Exhibit, run: LoggedRun): boolean => {
    const sealed = run.seal?.entry;
    if (sealed === undefined) return (markedEvents(exhibit, run) ?? 0) > 0;
    return (
      run === exhibit.receiptRun ||
      [exhibit.inspection?.root, exhibit.claimedRoot].includes(sealed.root) ||
      (sealed.manifest !== undefined && sealed.manifest === exhibit.manifest)
    );
  };

  /** A folder answers for the run that it is named after, whatever it holds. */
  const namesake = (exhibit: Exhibit): LoggedRun | undefined => {
    const free = named(exhibit).filter(isFree);
    const run = free.find((candidate) => resembles(exhibit, candidate)) ?? free[0];
    if (run === undefined) return undefined;
    // Names are reused over the years, and a crashed run may have been sealed under another.
    const yields = run.seal ? !isInWindow(run, scope) : markedEvents(exhibit, run) !== undefined;
    const other = yields && isIntact(exhibit) ? finder.fitting(exhibit).find(isFree) : undefined;
    return other !== undefined && isInWindow(other, scope) ? undefined : run;
  };

  /** An unnamed seal stands for any number of identical runs; a named one only for copies of its own bundle. */
  const original = (exhibit: Exhibit): LoggedRun | undefined =>
    [...named(exhibit), ...finder.fitting(exhibit)].find((run) => {
      if (!fitsSeal(exhibit, run)) return false;
      const holder = holders.get(run) ?? exhibit;
      return run.name === undefined || holder.manifest === exhibit.manifest || !fitsSeal(holder, run);
    });

  /** Every run with the same metadata has the same mark 0, so that one identifies nothing. */
  const furthestMarked = (exhibit: Exhibit): LoggedRun | undefined => {
    let best: { run?: LoggedRun; events: number } = { events: 0 };
    for (const run of finder.open) {
      const events = (isFree(run) && markedEvents(exhibit, run)) || 0;
      if (events > best.events) best = { run, events };
    }
    return best.run;
  };

  const intact = ([tie, choose]: Rule): Rule => [
    tie,
    (exhibit) => (isIntact(exhibit) ? choose(exhibit) : undefined),
  ];
  const damaged = ([tie, choose]: Rule): Rule => [
    tie,
    (exhibit) => (isIntact(exhibit) ? undefined : choose(exhibit)),
  ];
  const traces = (accept: (run: LoggedRun) => boolean): Rule[] => [
    ['manifest', ({ manifest }) => finder.find('manifest', manifest).find(accept)],
    ['root', ({ inspection }) => finder.find('root', inspection?.root).find(accept)],
    ['claimed_root', ({ claimedRoot }) => finder.find('root', claimedRoot).find(accept)],
  ];

  const rules: Rule[] = [
    [
      'name',
      (exhibit) =>
        freeFit(
          exhibit,
          ofReceipt(exhibit).filter((run) => named(exhibit).includes(run)),
        ),
    ],
    ['name', (exhibit) => freeFit(exhibit, named(exhibit))],
    ['name', (exhibit) => named(exhibit).find((run) => isFree(run) && run.seal && resembles(exhibit, run))],
    ['name', namesake],
    // A second copy under the run's name must not pass for an identical run whose bundle is gone.
    ['name', (exhibit) => named(exhibit).find((run) => fitsSeal(exhibit, run) && !exhibit.receiptRun)],
    ['receipt', ({ receiptRun }) => receiptRun],
    intact([
      'content',
      ({ inspection, manifest }) => finder.withContent(inspection?.root, manifest).find(isFree),
    ]),
    intact(['content', (exhibit) => finder.fitting(exhibit).find(isFree)]),
    intact(['content', original]),
    ...traces(isFree),
    ['marks', furthestMarked],
    ['name', (exhibit) => named(exhibit)[0]],
    ...traces(() => true).map(damaged),
  ];

  const intactFirst = exhibits.toSorted((a, b) => Number(isIntact(b)) - Number(isIntact(a)));
  for (const [tie, choose] of rules) {
    for (const exhibit of intactFirst) {
      const run = matches.has(exhibit) ? undefined : choose(exhibit);
      if (run === undefined) continue;
      matches.set(exhibit, { run, tie });
      if (isFree(run)) holders.set(run, exhibit);
    }
  }
  return { matches, holders };
}
