import type { TiledTree } from '#tlog';

/** A tree and its checkpoint. A proof and the checkpoint it leads to always come from one snapshot. */
export interface Snapshot {
  readonly tree: TiledTree;
  /** A signed note. */
  readonly checkpoint: string;
}

/** How far the log reaches: by its own key (SigningHead), or by stored checkpoints (ReadOnlyHead). */
export abstract class LogHead {
  /** The newest snapshot that this instance has seen. */
  abstract readonly current: Snapshot;

  /** A snapshot that also covers what other instances had committed when it was asked for. */
  abstract refresh(): Promise<Snapshot>;

  /** Asks the database only if the log is not already known to be this large. It may still be smaller. */
  async reaching(size: number): Promise<Snapshot> {
    return this.current.tree.size >= size ? this.current : this.refresh();
  }
}
