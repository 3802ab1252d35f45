import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { parseEntry } from '#anchor';
import {
  cacheTile,
  equalBytes,
  leafHash,
  TiledTree,
  type TreeEdge,
  type TreeHead,
  type VerifiedCheckpoint,
} from '#tlog';
import type { Queries } from '../storage/connections.js';
import { Database } from '../storage/database.js';
import { readNewEntryTexts, type StoredEntry } from './entry.store.js';
import { Halt } from './halt.js';
import { isAuthentic, isHeld } from './hold.js';
import { LogIdentity } from './identity.js';
import { MacKey } from './keys.js';
import { StoredTiles } from './tiles.js';
import {
  lockHead,
  readHead,
  readLatestCheckpoint,
  readLostCheckpoint,
  storeLostCheckpoint,
  type StoredHead,
} from './tree.store.js';

/** After a failover, how long the other instances have to report a checkpoint that the database lost. */
const FAILOVER_WAIT_MS = 2000;
const LOOK_EVERY_MS = 100;
/** A turn reads at most so many of the other instances' entries. Past that, the tiles are the shorter way to the head. */
const MAX_ADDED = 4096;

/**
 * A tree that is committed, was built by a holder of the log's key, and is consistent with every other one that this
 * instance has seen. Only the follower makes one, and only such a tree is ever signed.
 */
class CommittedHead {
  /** Keeps a look-alike object from passing for one. */
  declare protected readonly checked: true;

  /** @param time of the newest entry. */
  constructor(
    readonly tree: TiledTree,
    readonly time: number,
  ) {}
}

export type { CommittedHead };

/** Follows the database's head row, which any instance may move, and halts the log if that ever contradicts itself. */
@Injectable()
export class HeadFollower {
  /** The largest tree seen. */
  current!: CommittedHead;
  /** The Postgres server on which this instance may append. */
  server: string | undefined;
  /** This instance has halted because the database lacks what it had seen. */
  sawRollback = false;
  private newServer: { readonly server: string; readonly since: number } | undefined;

  constructor(
    private readonly database: Database,
    private readonly identity: LogIdentity,
    private readonly macKey: MacKey,
    private readonly tiles: StoredTiles,
    private readonly halt: Halt,
  ) {}

  /** Reads the head for the first time. It must contain `released`, and the checkpoints that the database has. */
  async open(released: VerifiedCheckpoint | undefined): Promise<void> {
    const { control } = this.database;
    // Read before the head, which then cannot honestly be behind them. A new instance has no other evidence.
    const stored = this.identity.ownCheckpoint(await readLatestCheckpoint(control));
    const lost = this.identity.ownCheckpoint(await readLostCheckpoint(control));
    const head = this.authenticate(await readHead(control));
    const { edge } = await this.halt.onDamage(() => TiledTree.open(head, this.tiles.over(control)));
    if (released !== undefined && !(await this.extends(edge, released, control))) {
      const halted = this.rolledBack(edge, released);
      await this.keepLost(edge, released.note, released);
      throw halted;
    }
    for (const older of [stored, lost])
      if (older !== undefined) await this.requireExtends(edge, older, control);
    if (!this.database.embedded) this.server = head.server;
    this.current = this.committed(edge, head.time);
  }

  /** Catches up with what other instances have committed. */
  async follow(queries: Queries): Promise<CommittedHead> {
    // Taken before the read: an append of our own may finish while the answer is on its way.
    const known = this.current;
    return this.accept(this.authenticate(await readHead(queries)), known, queries);
  }

  /**
   * Locks the head row for this transaction, and catches up with it, in one round trip. `added` are the entries
   * after `since`, an earlier committed tree, if they are few and hash to the head.
   */
  async lock(
    transaction: Queries,
    since: TreeEdge = this.current.tree.edge,
  ): Promise<{ head: CommittedHead; added: StoredEntry[] }> {
    const known = this.current;
    const from = known.tree.size - since.size <= MAX_ADDED ? since : known.tree.edge;
    // Two statements, since one would not see the rows of the holder that it had waited for.
    const [row, texts] = await Promise.all([
      lockHead(transaction),
      readNewEntryTexts(transaction, from.size, MAX_ADDED),
    ]);
    const stored = this.authenticate(row);
    const { edge, filled } = from.append(texts.map(leafHash));
    const isWhole = edge.size === stored.size && equalBytes(edge.hash, stored.hash);
    if (isWhole) for (const { tile } of filled) cacheTile(this.tiles.over(transaction), tile);

    const head = await this.accept(stored, known, transaction, isWhole ? edge : undefined);
    if (this.newServer !== undefined) await this.acceptServer(this.newServer, transaction);
    const added = isWhole
      ? texts.map((text, at) => ({ index: from.size + at, entry: parseEntry(text) }))
      : [];
    return { head, added };
  }

  /** Takes note of this instance's own append. Call only after COMMIT. */
  async appended(edge: TreeEdge, time: number, builtOn: CommittedHead): Promise<CommittedHead> {
    if (this.current === builtOn) return (this.current = this.committed(edge, time));
    return this.reconcile(edge, time, this.database.writer);
  }

  /** The edge of the committed tree, without following it. Throws `bad_tile` if its rows do not make it. */
  async readEdge(queries: Queries): Promise<TreeEdge> {
    const { tree } = this.current;
    const head = this.authenticate(await readHead(queries));
    if (head.size > tree.size) return (await TiledTree.open(head, this.tiles.over(queries, tree.edge))).edge;
    if (!equalBytes(head.hash, tree.hash)) throw this.rolledBack(head, tree);
    return tree.edge;
  }

  /**
   * Halts every instance, and throws, if this note is a checkpoint of the log's that the database does not contain.
   * The head is read after the note was, so a newer checkpoint of another instance is always part of it.
   */
  async requireCheckpoint(note: string): Promise<void> {
    const signed = this.identity.ownCheckpoint(note);
    if (signed === undefined) return;
    const { control } = this.database;
    const edge = await this.halt.onDamage(() => this.readEdge(control));
    if (await this.extends(edge, signed, control)) return;
    const halted = this.rolledBack(edge, signed);
    await this.keepLost(edge, note, signed);
    throw halted;
  }

  /** For an instance that has halted: halts the others too, if the database lacks this checkpoint. */
  async reportIfLost(note: string): Promise<void> {
    const { control } = this.database;
    const [signed, head] = [this.identity.ownCheckpoint(note), await readHead(control)];
    if (signed === undefined || head === undefined || !isAuthentic(this.macKey, head)) return;
    const { edge } = await TiledTree.open(head, this.tiles.over(control));
    if (!(await this.extends(edge, signed, control))) await this.keepLost(edge, note, signed);
  }

  /** The database keeps one lost checkpoint: the largest, which tells `restore` the most. */
  private async keepLost(edge: TreeEdge, note: string, signed: TreeHead): Promise<void> {
    const { control } = this.database;
    const kept = this.identity.ownCheckpoint(await readLostCheckpoint(control));
    if (kept !== undefined && kept.size >= signed.size && !(await this.extends(edge, kept, control))) return;
    await storeLostCheckpoint(control, note);
  }

  /** An instance that never saw the lost entries finds nothing wrong with the head. Only another can tell it. */
  private async acceptServer(next: { server: string; since: number }, transaction: Queries): Promise<void> {
    // The looks also keep the transaction from being ended as idle.
    for (let isLast = false; !isLast;) {
      isLast = performance.now() >= next.since + FAILOVER_WAIT_MS;
      const lost = this.identity.ownCheckpoint(await readLostCheckpoint(transaction));
      if (lost !== undefined) await this.requireExtends(this.current.tree.edge, lost, transaction);
      this.halt.check();
      if (!isLast) await sleep(LOOK_EVERY_MS);
    }
    this.server = next.server;
    if (this.newServer === next) this.newServer = undefined;
  }

  private noteServer(server: string): void {
    if (this.server === undefined || server === (this.newServer?.server ?? this.server)) return;
    this.newServer = { server, since: performance.now() };
  }

  /** `known` is what was current before `head` was read, and `edge` is the head's, if the caller has it. */
  private async accept(
    head: StoredHead,
    known: CommittedHead,
    queries: Queries,
    edge?: TreeEdge,
  ): Promise<CommittedHead> {
    this.noteServer(head.server);
    if (head.size <= known.tree.size) {
      if (equalBytes(head.hash, known.tree.hash)) return known;
      throw this.rolledBack(head, known.tree);
    }
    if (equalBytes(head.hash, this.current.tree.hash)) return this.current;
    edge ??= (await this.halt.onDamage(() => TiledTree.open(head, this.tiles.over(queries, known.tree.edge))))
      .edge;
    return this.reconcile(edge, head.time, queries);
  }

  /** For a committed tree that may be older or newer than the current one, which may move meanwhile. */
  private async reconcile(edge: TreeEdge, time: number, queries: Queries): Promise<CommittedHead> {
    for (;;) {
      const known = this.current;
      const isNewer = edge.size > known.tree.size;
      await (isNewer
        ? this.requireExtends(edge, known.tree, queries)
        : this.requireExtends(known.tree.edge, edge, queries));
      // A halted instance builds on nothing new.
      this.halt.check();
      if (!isNewer) return this.committed(edge, time);
      if (this.current === known) return (this.current = this.committed(edge, time));
    }
  }

  private committed(edge: TreeEdge, time: number): CommittedHead {
    return new CommittedHead(new TiledTree(edge, this.tiles.over(this.database.readers)), time);
  }

  private authenticate(head: StoredHead | undefined): StoredHead {
    if (head === undefined || !isAuthentic(this.macKey, head))
      throw this.halt.because(
        "the database's head row was not written by a holder of the log's key, or hmac.key is another log's",
      );
    if (isHeld(head)) throw this.halt.because('"holdfast restore" has begun on its database');
    return head;
  }

  private extends(newer: TreeEdge, older: TreeHead, queries: Queries): Promise<boolean> {
    return this.halt.onDamage(() => new TiledTree(newer, this.tiles.over(queries)).extends(older));
  }

  private async requireExtends(newer: TreeEdge, older: TreeHead, queries: Queries): Promise<void> {
    if (!(await this.extends(newer, older, queries))) throw this.rolledBack(newer, older);
  }

  private rolledBack(stored: TreeHead, seen: TreeHead): Error {
    this.sawRollback = true;
    const fork = stored.size >= seen.size ? ' and written to, so the log has forked' : '';
    return this.halt.because(
      `the database was rolled back${fork}: its tree of size ${stored.size} does not contain the checkpoint of size ` +
        `${seen.size}, whose entries were committed`,
    );
  }
}
