import { proveEntry, type ListedEntry, type ProvedEntry, type Receipt } from '#anchor';
import { HttpLogReader, LogClient } from '#client';
import {
  formatVerifierKey,
  TlogError,
  verifyCheckpointSignatures,
  verifyConsistency,
  withStrictestQuorums,
  type SignedCheckpoint,
  type TrustFile,
} from '#tlog';
import type { KeptHistory } from './kept-history.js';

export interface EntryProof extends ProvedEntry<SignedCheckpoint> {
  readonly receipt: Receipt;
}

/** The log shows fewer entries than it had signed, or signs with another key. Either may pass, unlike a fork. */
export class HistoryError extends Error {
  constructor(
    readonly kind: 'shrunk' | 'replaced',
    readonly kept: SignedCheckpoint,
    readonly shown: SignedCheckpoint,
  ) {
    super(kind === 'shrunk' ? 'the log has shrunk' : 'another log is at this address');
  }
}

/** The log that serves the page, checked by the trust files. What `reader` gives is only the log's word. */
export class ServedLog {
  readonly trust: readonly TrustFile[];
  readonly reader: HttpLogReader;
  private readonly client: LogClient;
  private readonly listed = new Map<number, ListedEntry>();
  private readonly generation: number;

  constructor(
    url: string,
    trust: readonly TrustFile[],
    readonly history: KeptHistory,
  ) {
    this.generation = history.generation;
    this.trust = withStrictestQuorums(trust);
    // The page has a button for trying again, so it does not wait for a busy log.
    this.reader = new HttpLogReader(url, { timeoutMs: 0 });
    this.client = new LogClient({ url, trust, timeoutMs: 0 });
  }

  async latestCheckpoint(): Promise<SignedCheckpoint> {
    // Read first: a larger one that arrives while this reply is on its way does not show that the log has shrunk.
    const [kept] = this.history.checkpoints();
    const latest = await this.client.latestCheckpoint();
    if (kept === undefined || latest.size >= kept.size || !haveOneKey(kept, latest)) return this.link(latest);
    // It may have forked as well, which that keeps. Without a proof, it has shrunk all the same.
    await this.link(latest).catch(() => {});
    throw new HistoryError('shrunk', kept, latest);
  }

  /** The newest that met the log's own quorum, which need not be the trust file's. */
  async witnessedCheckpoint(): Promise<SignedCheckpoint> {
    return this.link(verifyCheckpointSignatures(await this.reader.readCheckpoint(), this.trust));
  }

  /** Proved under the log's signature; witnesses may have yet to cosign. Null if the log says that it has none. */
  async prove(index: number): Promise<EntryProof | null> {
    const receipt = await this.reader.readEntry(index);
    if (receipt === undefined) return null;
    if (receipt.index !== index) throw new Error(`asked for entry ${index}, the log gave ${receipt.index}`);
    try {
      const proved = proveEntry(receipt, verifyCheckpointSignatures(receipt.checkpoint, this.trust));
      await this.link(proved.checkpoint);
      return { ...proved, receipt };
    } catch (error) {
      throw error instanceof TlogError
        ? new Error(`the log's proof is not accepted: ${error.message}`)
        : error;
    }
  }

  /** Up to `count` entries from `start`, unproved. */
  async range(start: number, count: number): Promise<readonly ListedEntry[]> {
    if (count === 0) return [];
    return (await this.reader.listEntries({ after: start === 0 ? undefined : start - 1, limit: count }))
      .entries;
  }

  /** One entry, unproved, and asked for only once. */
  async sample(index: number): Promise<ListedEntry | undefined> {
    const listed = this.listed.get(index) ?? (await this.range(index, 1))[0];
    if (listed) this.listed.set(index, listed);
    return listed;
  }

  /** Proves a checkpoint consistent with all that is kept, and then keeps it. */
  private async link(checkpoint: SignedCheckpoint): Promise<SignedCheckpoint> {
    const compared = new Set<string>();
    // Another request or tab may keep a larger one while a proof is on its way.
    for (;;) {
      this.checkNotForgotten();
      if (this.history.fork()) throw new Error('the log has forked');
      const kept = this.history.checkpoints().find(({ note }) => !compared.has(note));
      if (kept === undefined) break;
      await this.compare(kept, checkpoint);
      compared.add(kept.note);
    }
    this.history.keep(checkpoint);
    return checkpoint;
  }

  private async compare(kept: SignedCheckpoint, shown: SignedCheckpoint): Promise<void> {
    if (!haveOneKey(kept, shown)) throw new HistoryError('replaced', kept, shown);
    const [older, newer] = kept.size <= shown.size ? [kept, shown] : [shown, kept];
    const needsProof = older.size > 0 && older.size < newer.size;
    const proof = needsProof ? await this.reader.readConsistency(older.size, newer.size) : [];
    if (proof === undefined)
      throw new Error(
        `the log gives no proof that its tree of size ${newer.size} extends the one of size ${older.size}`,
      );
    this.checkNotForgotten();
    try {
      verifyConsistency(older, newer, proof);
    } catch (error) {
      if (!(error instanceof TlogError)) throw error;
      this.history.keepFork([older, newer], proof);
      throw new Error('the log has forked', { cause: error });
    }
  }

  private checkNotForgotten(): void {
    if (this.history.generation !== this.generation) throw new Error('the log was forgotten meanwhile');
  }
}

function haveOneKey(one: SignedCheckpoint, other: SignedCheckpoint): boolean {
  return formatVerifierKey(one.log.key) === formatVerifierKey(other.log.key);
}
