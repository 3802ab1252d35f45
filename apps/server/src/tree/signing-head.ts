import {
  Injectable,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { timingSafeEqual } from 'node:crypto';
import { equalBytes, TiledTree, TlogError, verifyCheckpoint, type TreeEdge, type TreeHead } from '#tlog';
import { DataFolder } from '../data-folder/data-folder.js';
import { Database, type Queries } from '../database/database.js';
import { LogIdentity } from '../identity/log-identity.js';
import { LogKey } from '../identity/log-key.js';
import { CheckpointKeeper } from './checkpoint-keeper.js';
import { readDamage } from './damage.store.js';
import { Halt } from './halt.js';
import { LogHead, type Snapshot } from './log-head.js';
import { readReleased, requireGuard, RollbackGuard } from './rollback-guard.js';
import { sharedCall } from '../shared-call.js';
import { StoredTiles } from './stored-tiles.js';
import {
  lockHead,
  readHead,
  readLatestCheckpoint,
  readLostCheckpoint,
  storeLostCheckpoint,
  type StoredHead,
} from './tree.store.js';

export interface TimedSnapshot extends Snapshot {
  /** Of the newest entry. */
  readonly time: number;
}

/**
 * The only place where a tree is signed. It signs a tree only if that is committed, was built by a holder of
 * the log's key, and is consistent with every checkpoint that this instance has released.
 */
@Injectable()
export class SigningHead
  extends LogHead
  implements OnModuleInit, OnApplicationBootstrap, OnApplicationShutdown
{
  current!: TimedSnapshot;
  /** Told of each new checkpoint. It is on the write path, so it must return at once. */
  onGrowth: (() => void) | undefined;
  private keeper: CheckpointKeeper | undefined;

  constructor(
    private readonly database: Database,
    private readonly files: DataFolder,
    private readonly identity: LogIdentity,
    private readonly key: LogKey,
    private readonly tiles: StoredTiles,
    private readonly halt: Halt,
  ) {
    super();
  }

  async onModuleInit(): Promise<void> {
    const { control } = this.database;
    for (const damage of await readDamage(control)) this.halt.damaged(damage);
    // Read before the head, which then cannot honestly be behind it. A new instance has no other witness.
    const stored = this.genuine(await readLatestCheckpoint(control));
    const lost = this.genuine(await readLostCheckpoint(control));
    const released = [readReleased(this.files, this.identity), stored, lost];
    const head = this.authentic(await readHead(control));
    if (this.database.embedded && head.size > 0) requireGuard(this.files);
    const tree = await this.halt.onDamage(() => TiledTree.open(head, this.tiles.over(control)));
    for (const older of released)
      if (older !== undefined) await this.requireExtends(tree.edge, older, control);

    this.current = this.halt.isHalted
      ? await this.alreadySigned(tree, head.time, released[0])
      : this.sign(tree.edge, head.time);
    this.keeper = new CheckpointKeeper(new RollbackGuard(this.files, this.current.checkpoint), control);
    this.keeper.keep(this.current);
  }

  onApplicationBootstrap(): void {
    this.keeper!.start();
  }

  async onApplicationShutdown(): Promise<void> {
    await this.keeper?.close();
  }

  readonly refresh = sharedCall(() => this.catchUp(this.database.readers));

  /** Once halted, what was already signed is still served. */
  async catchUp(queries: Queries): Promise<Snapshot> {
    try {
      if (!this.halt.isHalted) await this.follow(readHead, queries);
    } catch (error) {
      if (!this.halt.isHalted) throw error;
    }
    return this.current;
  }

  /** The edge of the committed tree, with nothing signed. Throws `bad_tile` if its rows do not make it. */
  async committedEdge(queries: Queries): Promise<TreeEdge> {
    const { tree } = this.current;
    const head = this.authentic(await readHead(queries));
    if (head.size > tree.size) return (await TiledTree.open(head, this.tiles.over(queries, tree.edge))).edge;
    if (!equalBytes(head.hash, tree.hash)) throw this.rolledBack(head, tree);
    return tree.edge;
  }

  /**
   * Halts every instance, and throws, if this note is a checkpoint of the log's that the database does not hold.
   * The head is read after the note was, so a newer checkpoint of another instance is always part of it.
   */
  async holdAgainst(note: string): Promise<void> {
    const signed = this.genuine(note);
    if (signed === undefined) return;
    const { control } = this.database;
    const edge = await this.halt.onDamage(() => this.committedEdge(control));
    if (await this.halt.onDamage(() => new TiledTree(edge, this.tiles.over(control)).extends(signed))) return;
    const halted = this.rolledBack(edge, signed);
    await storeLostCheckpoint(control, note);
    throw halted;
  }

  /** Writes the current checkpoint to the rollback guard again, to learn whether that still works. */
  rewriteGuard(): Promise<void> {
    return this.keeper!.rewrite(this.current);
  }

  /** Locks the head row for this transaction, and catches up with it. */
  lock(transaction: Queries): Promise<TimedSnapshot> {
    return this.follow(lockHead, transaction);
  }

  /** Call only after COMMIT: a signature on a tree that was then rolled back would prove a fork. */
  async release(edge: TreeEdge, time: number, builtOn: Snapshot): Promise<TimedSnapshot> {
    return this.current === builtOn
      ? this.advance(edge, time)
      : this.reconcile(edge, time, this.database.writer);
  }

  /** For a start over known damage: the newer of the guard's checkpoint and the stored one. */
  private async alreadySigned(tree: TiledTree, time: number, released?: TreeHead): Promise<TimedSnapshot> {
    const { control, readers } = this.database;
    for (const checkpoint of [await readLatestCheckpoint(control), this.files.read('released.checkpoint')]) {
      const head = this.genuine(checkpoint);
      try {
        if (head === undefined || head.size < (released?.size ?? 0) || !(await tree.extends(head))) continue;
        return { checkpoint: checkpoint!, time, tree: await TiledTree.open(head, this.tiles.over(readers)) };
      } catch (error) {
        if (!(error instanceof TlogError)) throw error;
      }
    }
    throw this.halt.damaged(this.halt.damage[0]!);
  }

  private async follow(read: typeof readHead, queries: Queries): Promise<TimedSnapshot> {
    // Taken before the read: an append of our own may finish while the answer is on its way.
    const known = this.current;
    const head = this.authentic(await read(queries));
    if (head.size <= known.tree.size) {
      if (equalBytes(head.hash, known.tree.hash)) return known;
      throw this.rolledBack(head, known.tree);
    }
    if (equalBytes(head.hash, this.current.tree.hash)) return this.current;
    const tree = await this.halt.onDamage(() =>
      TiledTree.open(head, this.tiles.over(queries, known.tree.edge)),
    );
    return this.reconcile(tree.edge, head.time, queries);
  }

  /** Signs a committed tree that may be older or newer than the current one, which may move meanwhile. */
  private async reconcile(edge: TreeEdge, time: number, queries: Queries): Promise<TimedSnapshot> {
    for (;;) {
      const known = this.current;
      if (edge.size <= known.tree.size) {
        await this.requireExtends(known.tree.edge, edge, queries);
        return this.sign(edge, time);
      }
      await this.requireExtends(edge, known.tree, queries);
      if (this.current === known) return this.advance(edge, time);
    }
  }

  private advance(edge: TreeEdge, time: number): TimedSnapshot {
    const snapshot = this.sign(edge, time);
    // If the guard cannot be written, this throws and the checkpoint is never seen.
    this.keeper!.keep(snapshot);
    this.current = snapshot;
    this.onGrowth?.();
    return snapshot;
  }

  private sign(edge: TreeEdge, time: number): TimedSnapshot {
    this.halt.check();
    const tree = new TiledTree(edge, this.tiles.over(this.database.readers));
    return { tree, time, checkpoint: this.key.signCheckpoint(edge) };
  }

  private authentic(head: StoredHead | undefined): StoredHead {
    if (head !== undefined) {
      const mac = this.key.headMac(head, head.time);
      if (mac.length === head.mac.length && timingSafeEqual(mac, head.mac)) return head;
    }
    throw this.halt.because("the database's head row was not written by a holder of the log's key");
  }

  /** A note that the log did not sign is evidence of nothing. */
  private genuine(note: string | undefined): TreeHead | undefined {
    try {
      return verifyCheckpoint(note ?? '', this.identity.ownTrust);
    } catch (error) {
      if (!(error instanceof TlogError)) throw error;
      return undefined;
    }
  }

  private async requireExtends(newer: TreeEdge, older: TreeHead, queries: Queries): Promise<void> {
    const tree = new TiledTree(newer, this.tiles.over(queries));
    if (!(await this.halt.onDamage(() => tree.extends(older)))) throw this.rolledBack(newer, older);
  }

  private rolledBack(stored: TreeHead, released: TreeHead): Error {
    return this.halt.because(
      `the database was rolled back: its tree of size ${stored.size} does not contain the checkpoint of size ` +
        `${released.size} that was already released`,
    );
  }
}
