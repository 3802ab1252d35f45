import { Injectable } from '@nestjs/common';
import type { TiledTree } from '#tlog';
import { Database } from '../database/database.js';
import { LogHead } from '../tree/log-head.js';
import { EntryChecker, type CheckedEntry } from './entry-checker.js';
import {
  findEntries,
  readEntryRange,
  readRecorderEntries,
  type EntryFilter,
  type Page,
  type StoredEntry,
} from './entry.store.js';
import { LookupKeys } from './lookup-keys.js';

@Injectable()
export class EntriesService {
  constructor(
    private readonly database: Database,
    private readonly head: LogHead,
    private readonly keys: LookupKeys,
    private readonly checker: EntryChecker,
  ) {}

  /** `next` is the `after` of the following page, if there is one. */
  async list(
    filter: EntryFilter,
    { after, limit }: Page,
  ): Promise<{ entries: CheckedEntry[]; next: number | null }> {
    const { tree } = await this.head.refresh();
    if (Object.values(filter).every((value) => value === undefined)) {
      const end = Math.min(tree.size, after + 1 + limit);
      return { entries: await this.range(tree, after + 1, end), next: end < tree.size ? end - 1 : null };
    }
    const found = (await this.find(filter, { after, limit: limit + 1 })).filter(
      ({ index }) => index < tree.size,
    );
    const entries = await this.checker.check(tree, found.slice(0, limit));
    return { entries, next: found.length > limit ? entries.at(-1)!.index : null };
  }

  async range(tree: TiledTree, start: number, end: number): Promise<CheckedEntry[]> {
    if (start >= end) return [];
    return this.checker.checkRange(tree, await readEntryRange(this.database.readers, start, end), start, end);
  }

  private async find(filter: EntryFilter, page: Page): Promise<StoredEntry[]> {
    const { readers } = this.database;
    if (filter.root === undefined && filter.run === undefined)
      return readRecorderEntries(readers, filter.recorder!, page);
    const seals = await findEntries(readers, this.keys, 'seal', filter, page);
    const marks = await findEntries(readers, this.keys, 'mark', filter, page);
    return [...seals, ...marks].sort((a, b) => a.index - b.index);
  }
}
