import { proveEntry, type ListedEntry, type ProvedEntry, type Receipt } from '#anchor';
import { ClientError, HttpLogReader, LogClient } from '#client';
import {
  TlogError,
  verifyCheckpointSignatures,
  withStrictestQuorums,
  type SignedCheckpoint,
  type TrustFile,
} from '#tlog';

export interface EntryProof extends ProvedEntry<SignedCheckpoint> {
  readonly receipt: Receipt;
}

/** The log that serves the page, checked by the trust files. What `reader` gives is only the log's word. */
export class ServedLog {
  readonly trust: readonly TrustFile[];
  readonly reader: HttpLogReader;
  private readonly client: LogClient;
  private readonly listed = new Map<number, ListedEntry>();
  private largest?: SignedCheckpoint;
  private fork?: ClientError;

  constructor(url: string, trust: readonly TrustFile[]) {
    this.trust = withStrictestQuorums(trust);
    // The page has a button for trying again, so it does not wait for a busy log.
    this.reader = new HttpLogReader(url, { timeoutMs: 0 });
    this.client = new LogClient({ url, trust, timeoutMs: 0 });
  }

  async latestCheckpoint(): Promise<SignedCheckpoint> {
    return this.link(await this.client.latestCheckpoint());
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
      return { ...proveEntry(receipt, verifyCheckpointSignatures(receipt.checkpoint, this.trust)), receipt };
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

  /** Compares each checkpoint with the largest seen. A fork is never forgotten, whatever the log says next. */
  private async link(checkpoint: SignedCheckpoint): Promise<SignedCheckpoint> {
    if (this.fork) throw this.fork;
    try {
      if (this.largest) await this.client.checkConsistency(this.largest, checkpoint);
    } catch (error) {
      if (error instanceof ClientError && error.kind === 'evidence') this.fork = error;
      throw error;
    }
    if (checkpoint.size >= (this.largest?.size ?? 0)) this.largest = checkpoint;
    return checkpoint;
  }
}
