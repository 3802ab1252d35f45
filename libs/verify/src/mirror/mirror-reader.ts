import { LRUCache } from 'lru-cache';
import {
  isMark,
  type Entry,
  type EntryPage,
  type EntryQuery,
  type ListedEntry,
  type Receipt,
  type SealQuery,
} from '#anchor';
import { scanEntries, TILE_WIDTH, type LogFiles, type Trust } from '#tlog';
import type { DatedReader } from '../options.js';
import { misbehaved } from '../problems/errors.js';
import type { MirrorExtent } from '../problems/problem.js';
import { PAGE_SIZE } from '../seal/proving-reader.js';
import { formatTime } from '../time.js';
import { EntryIndex } from './entry-index.js';
import { entryOf, lastEntryTime, openLog, type OpenLog } from './open-log.js';

/** Proving 200 neighbouring entries takes under 100 ms of CPU with this cache, and 340 without. */
const CACHED_BUNDLES = 64;
/**
 * Runs that share a root lie scattered, and each of their bundles asks for all of them. Listing 200 again takes 3 ms
 * with this cache, and 180 without.
 */
const CACHED_ENTRIES = 50_000;
const MEMBERS = ['root', 'recorder', 'run', 'manifest'] as const;

/**
 * Answers a verifier's questions from a log's static files alone, all under the one checkpoint that it first reads.
 * The first search reads every entry; no later one does.
 */
export class MirrorReader implements DatedReader {
  private opened?: Promise<OpenLog>;
  private index?: Promise<EntryIndex>;
  private readonly bundles = new LRUCache<number, Promise<readonly Uint8Array[]>>({ max: CACHED_BUNDLES });
  private readonly entries = new LRUCache<number, Entry>({ max: CACHED_ENTRIES });
  private end?: Promise<MirrorExtent>;

  constructor(
    private readonly files: LogFiles,
    private readonly trust: Trust,
    private readonly onProgress?: (done: number, total: number) => void,
  ) {}

  async findSeal(query: SealQuery): Promise<Receipt | undefined> {
    for await (const { index, entry } of this.matching(query)) {
      if (!isMark(entry)) return this.readEntry(index);
    }
    return undefined;
  }

  async listEntries({ limit = PAGE_SIZE, ...query }: EntryQuery): Promise<EntryPage> {
    const entries: ListedEntry[] = [];
    for await (const listed of this.matching(query)) {
      if (entries.length === limit) return { entries, next: entries.at(-1)?.index };
      entries.push(listed);
    }
    return { entries };
  }

  async readEntry(index: number): Promise<Receipt | undefined> {
    const { tree, checkpoint } = await this.open();
    if (index >= tree.size) return undefined;
    const entry = await this.entryAt(index);
    if (entry === undefined) throw misbehaved({ kind: 'malformed_entry', index });
    return { index, entry, inclusion: await tree.proveInclusion(index), checkpoint: checkpoint.note };
  }

  async readConsistency(from: number, to: number): Promise<readonly Uint8Array[] | undefined> {
    const { tree } = await this.open();
    return to > tree.size ? undefined : tree.proveConsistency(from, to);
  }

  mirrorExtent(): Promise<MirrorExtent> {
    return (this.end ??= this.open().then(async (log) => {
      const time = await lastEntryTime(log);
      const { location } = this.files;
      return {
        location,
        size: log.tree.size,
        lastEntryTime: time === undefined ? undefined : formatTime(time),
      };
    }));
  }

  private open(): Promise<OpenLog> {
    return (this.opened ??= openLog(this.files, this.trust));
  }

  private async *matching(query: EntryQuery & Partial<SealQuery>): AsyncGenerator<ListedEntry> {
    this.index ??= this.open().then((log) => EntryIndex.build(log, this.onProgress));
    for (const index of (await this.index).candidates(query)) {
      const entry = await this.entryAt(index);
      if (entry && MEMBERS.every((name) => query[name] === undefined || query[name] === entry[name])) {
        yield { index, entry };
      }
    }
  }

  private async entryAt(index: number): Promise<Entry | undefined> {
    const known = this.entries.get(index);
    if (known !== undefined) return known;
    const start = index - (index % TILE_WIDTH);
    const leaves = this.bundles.get(start) ?? this.readBundle(start);
    this.bundles.set(start, leaves);
    const entry = entryOf((await leaves)[index - start]!);
    this.entries.set(index, entry);
    return entry;
  }

  private async readBundle(start: number): Promise<readonly Uint8Array[]> {
    const { tree } = await this.open();
    for await (const { leaves } of scanEntries(this.files, tree, { start, end: start + 1 })) return leaves;
    return [];
  }
}
