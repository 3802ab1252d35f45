import { Injectable } from '@nestjs/common';
import { isMark, sealSlotOf } from '#anchor';
import { cacheTile, leafHash, TiledTree, type Growth, type TreeEdge } from '#tlog';
import type { Queries } from '../storage/connections.js';
import { Database } from '../storage/database.js';
import { append, readRelated } from './append.store.js';
import { Batch, type Placement, type Submission } from './batch.js';
import { Clock } from './clock.js';
import { Entries } from './entries.js';
import type { StoredEntry } from './entry.store.js';
import { Halt, NO_BLOCK } from './halt.js';
import { HeadFollower, type CommittedHead } from './head-follower.js';
import type { Snapshot } from './head.js';
import { MacKey } from './keys.js';
import { OpenRuns } from './open-runs.js';
import { Publisher } from './publisher.js';
import { RateLimits } from './rate-limits.js';
import { RecentEntries } from './recent-entries.js';
import { StoredTiles } from './tiles.js';

/** How long batches are looked up first, after one for which a guess would have been wrong. */
const LOOK_UP_MS = 1000;
/** After so many turns in which no other instance has written, this one takes itself to be alone. */
const QUIET_TURNS = 16;

/** A batch that is in the database, and has no checkpoint yet. */
export interface UnsignedCommit {
  /** Covers every entry that the placements name. */
  readonly head: CommittedHead;
  readonly growth: Growth;
  readonly placements: readonly Placement[];
}

export interface Commit extends UnsignedCommit {
  /** Of exactly that head. */
  readonly snapshot: Snapshot;
}

/** How to learn what the log holds of a batch's runs. */
type Way = 'guess' | 'look up';

/** A batch with its places after `base`, not yet in the database. */
interface Draft {
  readonly base: CommittedHead;
  readonly batch: Batch;
  readonly isGuess: boolean;
}

interface Written extends Draft {
  readonly growth: Growth;
  readonly time: number;
}

/**
 * Commits one batch in as few round trips as will work. The database decides each time, by the head row, the slots'
 * unique indexes and its check of a guess; what is remembered here only saves attempts that would fail.
 */
@Injectable()
export class Committer {
  private readonly rates = new RateLimits();
  private readonly openRuns = new OpenRuns();
  /** The tree up to which `openRuns` has been told of entries. */
  private seen: TreeEdge | undefined;
  private lookUpUntil = 0;
  private turnsLeft = 0;

  constructor(
    private readonly database: Database,
    private readonly follower: HeadFollower,
    private readonly publisher: Publisher,
    private readonly macKey: MacKey,
    private readonly tiles: StoredTiles,
    private readonly entries: Entries,
    private readonly halt: Halt,
    private readonly clock: Clock,
    private readonly recent: RecentEntries,
  ) {}

  /**
   * `choose` gives the batch, and the same one each time. It is first called as late as possible.
   *
   * If this throws, the batch may or may not be committed. The next batch finds out from the head row, and a
   * client's retry is at worst a repeat.
   */
  async commit(choose: () => readonly Submission[]): Promise<UnsignedCommit> {
    this.halt.check();
    // While no checkpoint can be released, this throws before more entries join those that wait for one.
    if (this.publisher.isStalled) await this.publisher.resume(this.database.writer);
    const { base, batch, growth, time } = await this.attempt(choose);

    // A crash from here on leaves the entries committed and unacknowledged.
    for (const { recorder, entries } of batch.usage.values()) this.rates.spend(recorder, entries);
    for (const { tile } of growth.filled) cacheTile(this.tiles.over(this.database.writer), tile);
    const head = batch.entries.length === 0 ? base : await this.follower.appended(growth.edge, time, base);
    // Only now, so that no guess can name an entry beyond the follower's head.
    this.openRuns.add(batch.entries);
    this.seen = growth.edge;
    return { head, growth, placements: batch.placements };
  }

  private async attempt(choose: () => readonly Submission[]): Promise<Written> {
    const { edge } = this.follower.current.tree;
    this.seen ??= edge;
    const isAlone = this.turnsLeft <= 0 && this.seen.size === edge.size;
    const mayGuess = performance.now() >= this.lookUpUntil;

    let written: Written | undefined;
    if (mayGuess) written = await (isAlone ? this.alone(choose(), 'guess') : this.inTurn(choose, 'guess'));
    if (isAlone) written ??= await this.alone(choose(), 'look up');
    written ??= await this.inTurn(choose, 'look up');
    if (written !== undefined) return written;
    throw this.halt.damaged({
      block: NO_BLOCK,
      cause: `it holds rows that are not part of its tree of size ${this.seen.size}`,
    });
  }

  /** Assumes that no other instance has moved the head. One round trip, or two with a look-up. */
  private async alone(submissions: readonly Submission[], way: Way): Promise<Written | undefined> {
    const { writer } = this.database;
    const base = this.follower.current;
    if (way === 'guess') return this.write(writer, this.fromGuess(base, submissions));
    const related = await readRelated(writer, submissions);
    if (related.some(({ index }) => index >= base.tree.size)) return undefined;
    return this.write(writer, await this.fromLookUp(writer, base, submissions, related));
  }

  /** Waits for the head row, and builds on whatever it then holds. Two round trips, or three with a look-up. */
  private inTurn(choose: () => readonly Submission[], way: Way): Promise<Written | undefined> {
    return this.database.writer.readThenWrite(async (reads, write) => {
      const { head, added } = await this.follower.lock(reads, this.seen);
      this.turnsLeft = head.tree.size === this.seen?.size ? this.turnsLeft - 1 : QUIET_TURNS;
      this.openRuns.add(added);
      this.seen = head.tree.edge;
      // Only now, so that all that arrived during the wait goes in this turn.
      const submissions = choose();
      if (way === 'guess') return this.write(write, this.fromGuess(head, submissions));
      return this.write(
        write,
        await this.fromLookUp(reads, head, submissions, await readRelated(reads, submissions)),
      );
    });
  }

  /** Takes every slot to be free, and every run to be as this instance remembers it. */
  private fromGuess(base: CommittedHead, submissions: readonly Submission[]): Draft {
    return { base, batch: this.place(base, submissions, [], this.openRuns), isGuess: true };
  }

  /** If a guess would have been wrong here, the next batches are looked up too. */
  private async fromLookUp(
    queries: Queries,
    base: CommittedHead,
    submissions: readonly Submission[],
    related: readonly StoredEntry[],
  ): Promise<Draft> {
    // A mark's index goes into a signed entry as `previous`, so the mark is first checked against the tree.
    const marks = related.filter(({ entry }) => isMark(entry));
    if (marks.length > 0)
      await this.entries.check(new TiledTree(base.tree.edge, this.tiles.over(queries)), marks);

    const batch = this.place(base, submissions, related);
    const isNews = marks.some(({ index, entry }) => index !== this.openRuns.latestMark(sealSlotOf(entry)));
    if (isNews || batch.hasRefusals) this.lookUpUntil = performance.now() + LOOK_UP_MS;
    return { base, batch, isGuess: false };
  }

  private place(
    base: CommittedHead,
    submissions: readonly Submission[],
    related: readonly StoredEntry[],
    guess?: OpenRuns,
  ): Batch {
    return new Batch(submissions, {
      firstIndex: base.tree.size,
      lastTime: base.time,
      now: this.clock.now(),
      related,
      guess,
      allowance: (recorder) => this.rates.allowance(recorder),
    });
  }

  /** Undefined if the draft does not fit the database, and so must be made again. */
  private async write(queries: Queries, draft: Draft): Promise<Written | undefined> {
    const { base, batch, isGuess } = draft;
    // The database confirms only what is appended. What a guess refuses might really be a repeat.
    if (isGuess && batch.hasRefusals) return undefined;

    const { entries } = batch;
    const time = entries.at(-1)?.entry.time ?? base.time;
    const growth = base.tree.edge.append(entries.map(({ text }) => leafHash(text)));
    if (entries.length > 0) {
      const mac = this.macKey.headMac(growth.edge, time);
      const from = base.tree;
      const appended = await this.recent.keep({ from, to: growth.edge, entries }, () =>
        append(queries, { from, growth, time, mac, entries, isGuess, server: this.follower.server }),
      );
      if (!appended) return undefined;
    }
    return { ...draft, growth, time };
  }
}
