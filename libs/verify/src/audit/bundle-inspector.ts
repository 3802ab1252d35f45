import { formatEntry, isMark, parseReceipt, proveEntry, type ProvedEntry } from '#anchor';
import { inspectBundle, MANIFEST_FILE, readErasure, type Erasure, type Inspection } from '#bundle';
import { equalBytes, leafHash, quote, verifyCheckpointSignatures, type SignedCheckpoint } from '#tlog';
import { claimOf } from '../evidence/claims.js';
import type { GivenBundle } from '../evidence/given.js';
import type { OpenLog } from '../mirror/open-log.js';
import type { GivenReceipt } from '../options.js';
import { describeReceipt, describeSeal } from '../problems/describe-log.js';
import { checkEvidence, findingProblem, problemOf } from '../problems/errors.js';
import type { Problem } from '../problems/problem.js';
import { unreadableProblem } from '../read-bundle.js';
import { entryFacts } from '../seal/compare-seal.js';
import type { RecorderHistory } from './recorder-history.js';
import type { LoggedRun, Scope } from './scope.js';

/** What a bundle shows of itself, before it is matched to a run. */
export interface InspectedBundle extends Pick<GivenBundle, 'path' | 'segments'> {
  /** Absent if the bundle yields no root. */
  readonly inspection?: Inspection;
  readonly claimedRoot?: string;
  readonly manifest?: string;
  /** Present if it is one, whatever its folder is called: a new name must not hide it. */
  readonly erasure?: Erasure;
  /** Empty if it agrees with itself. */
  readonly problems: readonly Problem[];
  /** The run whose seal the receipt beside it proves. */
  readonly receiptRun?: LoggedRun;
  readonly notes: readonly string[];
}

/** Reads bundles and their receipts. A receipt also tests the log: it may show a fork, or that the checkpoint is stale. */
export class BundleInspector {
  /** Of the largest tree that a receipt shows the log to have had. */
  largestSize = 0;
  /** Receipts of one batch share a checkpoint, each of whose signatures takes 160 µs to check. */
  private readonly checkpoints = new Map<string, SignedCheckpoint>();

  constructor(
    private readonly log: OpenLog,
    private readonly history: RecorderHistory,
    private readonly scope: Scope,
  ) {}

  async inspect({ path, segments, open, receipt }: GivenBundle): Promise<InspectedBundle> {
    const notes: string[] = [];
    const receiptRun = receipt && (await this.runOfReceipt(receipt, notes));
    const known = { path, segments, receiptRun, notes };
    try {
      const files = open();
      // An agent run's records are in memory anyway. A trace run's are not, and it is no erasure.
      const { records, ...inspection } = await inspectBundle(files, {
        records: (await files.resolve(MANIFEST_FILE)) !== undefined,
      });
      const problems: Problem[] = [];
      for (const finding of inspection.findings) {
        if (finding.scope === 'note') notes.push(finding.message);
        else problems.push(findingProblem(finding));
      }
      return {
        ...known,
        inspection,
        erasure: records && readErasure(records),
        claimedRoot: inspection.claimedRoot,
        manifest: inspection.manifestHash,
        problems,
      };
    } catch (error) {
      const problems = [await unreadableProblem(error, open)];
      // A bundle that yields no root may still say which run it was.
      const { root: claimedRoot, manifest } = await claimOf(open);
      return { ...known, claimedRoot, manifest, problems };
    }
  }

  /** The log's own entries decide an audit, so a receipt that is of no use is only noted. */
  private async runOfReceipt(receipt: GivenReceipt, notes: string[]): Promise<LoggedRun | undefined> {
    const name = describeReceipt(receipt.name);
    let proved: ProvedEntry<SignedCheckpoint>;
    try {
      proved = checkEvidence({ kind: 'receipt', receipt: receipt.name }, () => this.prove(receipt));
    } catch (error) {
      notes.push(problemOf(error).message);
      return undefined;
    }

    const { index, entry, checkpoint } = proved;
    const { tree } = this.log;
    if (checkpoint.origin !== this.log.checkpoint.origin) {
      notes.push(`${name} is from another log, ${quote(checkpoint.origin)}`);
      return undefined;
    }
    const agrees =
      checkpoint.size <= tree.size
        ? await tree.extends(checkpoint)
        : index >= tree.size || equalBytes(await tree.leafHash(index), leafHash(formatEntry(entry)));
    if (!agrees) {
      this.history.reportFault({ kind: 'fork', receipt: receipt.name });
      return undefined;
    }
    this.largestSize = Math.max(this.largestSize, checkpoint.size);
    // Its cosignatures are older than the audited checkpoint's, so they show a false date even once it has passed.
    this.history.checkDate(proved, checkpoint.witnessedAt);
    if (isMark(entry)) {
      notes.push(`${name} is of a mark, not a seal`);
      return undefined;
    }
    const run =
      entry.recorder === this.scope.recorder ? this.history.runOf(proved, index >= tree.size) : undefined;
    if (run === undefined)
      notes.push(`${name} shows that ${describeSeal(entryFacts(proved))}, which is not audited here`);
    return run;
  }

  /** The log's signature alone makes a checkpoint evidence, so the quorum is not asked for. */
  private prove({ text }: GivenReceipt): ProvedEntry<SignedCheckpoint> {
    const receipt = parseReceipt(text);
    const checkpoint =
      this.checkpoints.get(receipt.checkpoint) ??
      verifyCheckpointSignatures(receipt.checkpoint, this.scope.trust);
    this.checkpoints.set(receipt.checkpoint, checkpoint);
    return proveEntry(receipt, checkpoint);
  }
}
