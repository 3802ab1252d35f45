import { erasureRunName, parseErasureName, type HiddenValues } from '#bundle';
import { append } from '../append.js';
import { counted } from '../problems/describe.js';
import { toProblem } from '../problems/errors.js';
import type { ProblemDetail } from '../problems/problem.js';
import type { UncheckedFacts } from '../problems/unchecked.js';
import {
  countValues,
  erasedValues,
  erasureFacts,
  erasureNumber,
  NOT_NAMED_AS_ERASURE,
  unfinishedErasures,
  type CountedErasure,
} from '../values/erasures.js';
import type { InspectedBundle } from './bundle-inspector.js';
import type { AuditedRun } from './report.js';
import { isInWindow, type LoggedRun, type Scope } from './scope.js';

/** A bundle, with the status that it has by its seal and marks alone. */
export interface Classified {
  readonly bundle: InspectedBundle;
  readonly run?: LoggedRun;
  readonly row: AuditedRun;
}

/** Tells erased from withheld. An erasure goes by its root and its name in the log, wherever its folder lies. */
export class ValueClassifier {
  /** By the root that they name. */
  private readonly erasures = new Map<string, Classified[]>();
  /** The genuine bundles of each hidden run. */
  private readonly copies = new Map<LoggedRun, InspectedBundle[]>();
  /** The log's runs that are named as erasures, by the name of the run that they are of. */
  private readonly logged = new Map<string, LoggedRun[]>();
  private readonly matched: ReadonlySet<LoggedRun | undefined>;

  constructor(
    all: readonly Classified[],
    runs: readonly LoggedRun[],
    private readonly scope: Scope,
  ) {
    this.matched = new Set(all.map(({ run }) => run));
    for (const classified of all) {
      const { bundle, run, row } = classified;
      if (bundle.erasure) append(this.erasures, bundle.erasure.root, classified);
      if (bundle.inspection?.hidden && row.status === 'genuine') append(this.copies, run!, bundle);
    }
    for (const run of runs) {
      const base = run.seal && parseErasureName(run.name ?? '')?.base;
      if (base !== undefined) append(this.logged, base, run);
    }
  }

  /** The bundle's row, with what its hidden values add. */
  classify({ bundle, run, row }: Classified): AuditedRun {
    const hidden = bundle.inspection?.hidden;
    if (bundle.erasure) return { ...row, erases: bundle.erasure.root };
    if (hidden === undefined || row.status !== 'genuine') return row;

    const candidates = this.erasures.get(row.root!) ?? [];
    const counting = candidates.filter((erasure) => counts(erasure, run!)).map(toCounted);
    const erased = erasedValues(hidden, counting);
    const values = countValues(hidden, erased);
    const withheld = this.inNoCopy(hidden, run!).filter((digest) => !erased.has(digest));
    const notes = [...row.notes, ...unfinishedErasures(hidden, counting), ...this.lostErasures(run!)];
    if (values.withheld > withheld.length)
      notes.push(
        `it lacks ${counted(values.withheld - withheld.length, 'value')} that another copy here shows`,
      );
    const facts = {
      ...row,
      notes,
      values,
      ...(counting.length > 0 && { erasures: counting.map((erasure) => erasureFacts(erasure, hidden)) }),
    };
    if (withheld.length === 0 && erased.size === 0) return facts;

    const total = hidden.shown + hidden.missing.length;
    if (withheld.length === 0)
      return this.withStatus(facts, 'erased', { kind: 'values_erased', erased: erased.size, total });
    const rejected = candidates.filter((erasure) => !counts(erasure, run!));
    for (const erasure of rejected)
      notes.push(`the erasure ${erasure.bundle.path} does not count: ${objectionTo(erasure, run!)}`);
    const undecided = new Set(
      rejected.flatMap(({ bundle, row }) => (row.status === 'unknown' ? bundle.erasure!.digests : [])),
    );
    const detail = { withheld: withheld.length, total };
    return withheld.every((digest) => undecided.has(digest))
      ? this.withStatus(facts, 'unknown', { kind: 'erasure_unchecked', ...detail })
      : this.withStatus(facts, 'withheld', { kind: 'values_withheld', ...detail });
  }

  /** An erasure brings an older run into the window. Otherwise no audit by periods would ever show it. */
  isErasedInWindow({ run, row }: Classified): boolean {
    const candidates = (run && this.erasures.get(row.root ?? '')) ?? [];
    return candidates.some((erasure) => counts(erasure, run!) && isInWindow(erasure.run!, this.scope));
  }

  private withStatus(row: AuditedRun, status: AuditedRun['status'], detail: ProblemDetail): AuditedRun {
    const problem = toProblem(detail, this.scope.wording);
    return { ...row, status, code: problem.code, message: problem.message, problems: [problem] };
  }

  /** A disclosure that lies beside its original withholds nothing. */
  private inNoCopy({ missing }: HiddenValues, run: LoggedRun): readonly string[] {
    let left = missing;
    for (const copy of this.copies.get(run)!) {
      if (left.length === 0) break;
      const lacks = new Set(copy.inspection!.hidden!.missing);
      left = left.filter((digest) => lacks.has(digest));
    }
    return left;
  }

  private lostErasures({ name }: LoggedRun): string[] {
    return (this.logged.get(name ?? '') ?? [])
      .filter((erasure) => !this.matched.has(erasure))
      .map(
        (erasure) =>
          `the log has the erasure ${erasure.name}, but only its bundle can say which values it names`,
      );
  }
}

/** What a pass leaves open about hidden values. */
export function uncheckedValues(rows: readonly AuditedRun[]): UncheckedFacts[] {
  // Not by root: a replay has that of its original.
  const applied = new Set(rows.flatMap(({ erasures = [] }) => erasures.map(({ bundle }) => bundle)));
  const unfinished = rows.filter(({ erasures }) => erasures?.some((each) => each.counts && each.remaining));
  const found = [
    { name: 'not_erased_runs', count: unfinished.length },
    { name: 'erased_runs', count: rows.filter(({ status }) => status === 'erased').length },
    {
      name: 'erasures',
      count: rows.filter(({ erases, bundle }) => erases !== undefined && !applied.has(bundle!)).length,
    },
  ] as const;
  return found.filter(({ count }) => count > 0);
}

function counts(erasure: Classified, erased: LoggedRun): boolean {
  return objectionTo(erasure, erased) === undefined;
}

function objectionTo({ bundle, run, row }: Classified, erased: LoggedRun): string | undefined {
  if (row.status !== 'genuine') return row.message!;
  const n = erasureNumber(bundle);
  if (n === undefined) return NOT_NAMED_AS_ERASURE;
  return run!.name === erasureRunName(erased.name, n) ? undefined : 'it is sealed under another name';
}

function toCounted({ bundle, row }: Classified): CountedErasure {
  return { ...bundle.erasure!, path: bundle.path, index: row.index!, time: row.time! };
}
