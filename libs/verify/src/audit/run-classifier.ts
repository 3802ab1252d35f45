import { AnchorError, verifyStatement } from '#anchor';
import { markFault } from '../marks/walk.js';
import { describeSeal } from '../problems/describe-log.js';
import { joinMessages } from '../problems/describe.js';
import { problemOf, toProblem } from '../problems/errors.js';
import type { Problem, ProblemDetail } from '../problems/problem.js';
import { recordingFacts, type RecordingFacts } from '../recording-facts.js';
import { entryFacts, sealMismatch, unmetByEntry } from '../seal/compare-seal.js';
import { formatTime } from '../time.js';
import type { InspectedBundle } from './bundle-inspector.js';
import type { Match, Matching } from './match.js';
import type { RecorderHistory } from './recorder-history.js';
import type { AuditedRun, RunStatus } from './report.js';
import { fitsSeal, markedEvents, type RunFinder } from './run-finder.js';
import type { LoggedRun, Scope } from './scope.js';

const PROBLEMS_IN_MESSAGE = 6;

const isAgainst = ({ standing }: Problem): boolean => standing === 'against';

/** Gives each bundle, and each run that has none, its status and its problems. */
export class RunClassifier {
  private readonly isStale: boolean;

  constructor(
    private readonly scope: Scope & { readonly origin: string },
    private readonly history: RecorderHistory,
    private readonly finder: RunFinder,
    private readonly matching: Matching,
  ) {
    this.isStale = history.runs.some(({ sealedLater }) => sealedLater);
  }

  matchedBundle(bundle: InspectedBundle, { run, matchedBy }: Match): AuditedRun {
    const { inspection } = bundle;
    const changes = [...bundle.problems, ...this.problems(...this.differences(bundle, run))];
    const first = this.matching.firstBundles.get(run) ?? bundle;
    const notes = [...bundle.notes];
    if (first !== bundle) notes.push(`${first.path} stands for this run too`);
    if (bundle.receiptRun !== undefined && bundle.receiptRun !== run) {
      notes.push(`its receipt shows that ${describeSeal(entryFacts(bundle.receiptRun.seal!))}`);
    }
    const facts = {
      ...runFacts(run),
      ...bundleFacts(bundle),
      matchedBy,
      notes,
    };

    // A run is sealed in the log only once its bundle is whole.
    const wasWhole = run.seal !== undefined && changes.some(({ code }) => code === 'not_sealed');
    if (wasWhole || changes.some(isAgainst)) {
      const isSealedRun = inspection !== undefined && inspection.root === run.seal?.entry.root;
      return row('altered', changes, {
        ...facts,
        policyDigest: isSealedRun ? facts.policyDigest : undefined,
      });
    }
    if (changes.length > 0) return row('unknown', changes, facts);
    if (run.seal === undefined) {
      const { events } = inspection!;
      const isShort = run.marks.some(({ entry }) => entry.events! > events);
      const covered = { events, marked: markedEvents(bundle, run)!, isShort };
      return row(
        'open',
        this.problems({ kind: 'never_sealed', entry: entryFacts(run.marks.at(-1)!), bundle: covered }),
        facts,
      );
    }
    const unsigned = this.problems(...this.signatureFaults(run));
    if (unsigned.length > 0) return row('unanchored', unsigned, facts);
    if (run.sealedLater) {
      return row(
        'unknown',
        this.problems({ kind: 'sealed_past_checkpoint', entry: entryFacts(run.seal) }),
        facts,
      );
    }
    return row('genuine', [], {
      ...facts,
      covers: run.seal.entry.manifest === undefined ? 'root' : 'bundle',
    });
  }

  unmatchedBundle(bundle: InspectedBundle): AuditedRun {
    const { inspection, problems } = bundle;
    const facts = { run: null, ...bundleFacts(bundle), notes: bundle.notes };
    if (inspection === undefined || problems.length > 0) {
      return row(problems.some(isAgainst) ? 'altered' : 'unknown', problems, {
        ...facts,
        policyDigest: undefined,
      });
    }
    const { recorder, runPrefix } = this.scope;
    const { root } = inspection;
    const elsewhere = this.history.otherSeals.get(root);
    if (elsewhere !== undefined) {
      const entry = entryFacts(elsewhere);
      return row(
        'unanchored',
        this.problems({ kind: 'outside_prefix', entry, runPrefix: runPrefix! }),
        facts,
      );
    }
    const [other] = this.finder.find('root', root);
    const sought = { recorder, root, sameRoot: other && entryFacts(other.seal!) };
    return this.isStale
      ? row('unknown', this.problems({ kind: 'no_seal_yet', ...sought }), facts)
      : row('unanchored', this.problems({ kind: 'no_seal', ...sought }), facts);
  }

  /** `identical` is a genuine bundle of another run, with the contents that this one sealed. */
  runWithoutBundle(run: LoggedRun, identical: InspectedBundle | undefined): AuditedRun {
    const facts = { ...runFacts(run), bundle: null, notes: [] };
    const entry = entryFacts(run.seal ?? run.marks.at(-1)!);
    if (run.seal === undefined) return row('open', this.problems({ kind: 'never_sealed', entry }), facts);
    // An unnamed seal says only that these very files existed, which is true if they were sealed under a name too.
    if (run.name === undefined && identical !== undefined)
      return this.matchedBundle(identical, { run, matchedBy: 'content' });
    const missing = { kind: 'missing_bundle', entry, sameContents: identical?.path } as const;
    return row('missing', this.problems(missing, ...this.signatureFaults(run)), facts);
  }

  private differences(bundle: InspectedBundle, run: LoggedRun): ProblemDetail[] {
    const { inspection, claimedRoot, manifest } = bundle;
    if (inspection === undefined) return [];
    const { seal, marks } = run;
    if (seal !== undefined && !fitsSeal(bundle, run)) {
      const subject = { root: inspection.root, statedRoot: claimedRoot, files: { manifest } };
      const [other] = this.finder.fitting(bundle);
      return [{ ...sealMismatch(seal, subject)!, fits: other && entryFacts(other.seal!) }];
    }
    for (const mark of marks) {
      const fault = markFault(mark, inspection);
      // A crash may lose events that were marked already.
      if (fault !== undefined && (seal !== undefined || fault.kind !== 'mark_past_end')) return [fault];
    }
    return [];
  }

  private signatureFaults({ seal, marks }: LoggedRun): ProblemDetail[] {
    const { origin, recorderKey } = this.scope;
    for (const { index, entry } of [seal!, ...marks]) {
      try {
        verifyStatement(origin, entry);
      } catch (error) {
        if (!(error instanceof AnchorError)) throw error;
        const fault = { kind: 'bad_recorder_signature', index, cause: problemOf(error) } as const;
        this.history.reportFault(fault);
        return [fault];
      }
    }
    const faults = unmetByEntry(seal!.entry, { recorderKey });
    // A recorder may change keys during a run, so a mark need only be signed.
    const mark =
      recorderKey === undefined ? undefined : marks.find(({ entry }) => entry.signature === undefined);
    return mark ? [...faults, { kind: 'run_has_unsigned_mark', index: mark.index }] : faults;
  }

  private problems(...details: readonly ProblemDetail[]): Problem[] {
    return details.map((detail) => toProblem(detail, this.scope.wording));
  }
}

function row(status: RunStatus, problems: readonly Problem[], facts: Omit<AuditedRun, 'status'>): AuditedRun {
  const { run, bundle, ...rest } = facts;
  const causes = problems[0] && {
    code: problems[0].code,
    message: joinMessages(problems, PROBLEMS_IN_MESSAGE),
    problems,
  };
  return { run, bundle, status, ...causes, ...rest };
}

function runFacts({
  name,
  seal,
  marks,
}: LoggedRun): Pick<AuditedRun, 'run' | 'index' | 'time' | 'sealedRoot' | 'marks'> {
  const { index, entry } = seal ?? marks.at(-1)!;
  return {
    run: name ?? null,
    index,
    time: formatTime(entry.time),
    sealedRoot: seal?.entry.root,
    marks: marks.length,
  };
}

function bundleFacts({
  path,
  inspection,
}: InspectedBundle): Pick<AuditedRun, 'bundle' | 'root' | 'policyDigest'> & RecordingFacts {
  return {
    bundle: path,
    root: inspection?.root,
    policyDigest: inspection && (inspection.policyDigest ?? null),
    ...(inspection && recordingFacts(inspection)),
  };
}
