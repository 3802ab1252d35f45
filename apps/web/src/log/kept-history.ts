import {
  formatVerifierKey,
  parseTrustFile,
  toBase64,
  verifyCheckpointSignatures,
  type SignedCheckpoint,
} from '#tlog';
import { ifStorageWorks } from '../parts/storage.js';

/** Two checkpoints under one key, the smaller first, and the log's failed proof that one extends the other. */
export interface Fork {
  readonly checkpoints: readonly SignedCheckpoint[];
  /** In base64. */
  readonly consistency: readonly string[];
  /** RFC 3339, by the browser's clock. */
  readonly seenAt: string;
}

interface StoredCheckpoint {
  readonly key: string;
  readonly note: string;
}

/**
 * What this browser has verified at one address: the largest checkpoint, and the first fork. Tabs share it through
 * localStorage. That has no transactions and may be forbidden, so each tab also holds what it saw itself.
 */
export class KeptHistory {
  /** Counts the times that it was forgotten, so that work which began before can be dropped. */
  generation = 0;
  /** False if the browser refused the last write. */
  isStored = true;
  onChange?: () => void;
  // Two items, so that a tab which stores a checkpoint cannot overwrite the fork that another has just found.
  private readonly checkpointItem: string;
  private readonly forkItem: string;
  private own: { checkpoint?: SignedCheckpoint; fork?: Fork } = {};

  constructor(private readonly url: string) {
    this.checkpointItem = `holdfast/checkpoint/v1 ${url}`;
    this.forkItem = `holdfast/fork/v1 ${url}`;
    addEventListener('storage', ({ key, newValue }) => {
      if (key !== null && key !== this.checkpointItem && key !== this.forkItem) return;
      if (newValue === null) this.reset();
      else this.onChange?.();
    });
  }

  /** The stored one and this tab's, if they differ; the larger first. */
  checkpoints(): SignedCheckpoint[] {
    const { checkpoint: own } = this.own;
    const text = ifStorageWorks(() => localStorage.getItem(this.checkpointItem));
    if (own && text === JSON.stringify(toStored(own))) return [own];
    const stored = text ? ifStorageWorks(() => fromStored(JSON.parse(text) as StoredCheckpoint)) : undefined;
    return [stored, own].filter((one) => one !== undefined).sort((a, b) => b.size - a.size);
  }

  fork(): Fork | undefined {
    return (this.own.fork ??= ifStorageWorks(() => {
      const text = localStorage.getItem(this.forkItem);
      if (text === null) return undefined;
      const stored = JSON.parse(text) as Omit<Fork, 'checkpoints'> & { checkpoints: StoredCheckpoint[] };
      return { ...stored, checkpoints: stored.checkpoints.map(fromStored) };
    }));
  }

  /** It must have been proved consistent with all of `checkpoints()`. */
  keep(checkpoint: SignedCheckpoint): void {
    const [largest = checkpoint] = this.checkpoints();
    this.own.checkpoint = checkpoint.size > largest.size ? checkpoint : largest;
    this.store(this.checkpointItem, JSON.stringify(toStored(this.own.checkpoint)));
  }

  keepFork(checkpoints: readonly SignedCheckpoint[], proof: readonly Uint8Array[]): void {
    if (this.fork()) return;
    const consistency = proof.map((hash) => toBase64(hash));
    this.own.fork = { checkpoints, consistency, seenAt: new Date().toISOString() };
    this.store(this.forkItem, this.formatFork(this.own.fork));
    this.onChange?.();
  }

  /** As it is stored, and as a file. */
  formatFork({ seenAt, checkpoints, consistency }: Fork): string {
    const evidence = { url: this.url, seenAt, checkpoints: checkpoints.map(toStored), consistency };
    return `${JSON.stringify(evidence, null, 2)}\n`;
  }

  forget(): void {
    for (const item of [this.checkpointItem, this.forkItem])
      ifStorageWorks(() => localStorage.removeItem(item));
    this.reset();
  }

  private reset(): void {
    this.own = {};
    this.generation++;
    this.onChange?.();
  }

  private store(item: string, text: string): void {
    this.isStored =
      ifStorageWorks(() => {
        localStorage.setItem(item, text);
        return true;
      }) ?? false;
  }
}

function toStored({ log, note }: SignedCheckpoint): StoredCheckpoint {
  return { key: formatVerifierKey(log.key), note };
}

/** By the key that it was kept with, since the log may propose another by now. */
function fromStored({ key, note }: StoredCheckpoint): SignedCheckpoint {
  return verifyCheckpointSignatures(note, parseTrustFile(`log ${key}\nquorum none\n`));
}
