import { Injectable } from '@nestjs/common';
import {
  equalBytes,
  formatEntryBundle,
  formatTilePath,
  leafHash,
  TILE_WIDTH,
  type TiledTree,
  type TilePath,
} from '#tlog';
import { Entries } from '../log/entries.js';
import { readEntryTexts } from '../log/entry.store.js';
import { Halt } from '../log/halt.js';
import { LogHead } from '../log/head.js';
import { Database } from '../storage/database.js';
import { Problem } from './http/problem.js';

@Injectable()
export class TilesService {
  constructor(
    private readonly database: Database,
    private readonly head: LogHead,
    private readonly entries: Entries,
    private readonly halt: Halt,
  ) {}

  /** Exactly the width asked for, or not found: the answer is cached for ever. */
  async read(path: TilePath): Promise<Uint8Array> {
    const { level, index, width } = path;
    const start = index * TILE_WIDTH;
    const sizeNeeded = (start + width) * (level === 'entries' ? 1 : TILE_WIDTH ** level);
    const { tree } = await this.head.reaching(sizeNeeded);
    if (tree.size < sizeNeeded) {
      throw new Problem(
        'not_found',
        `${formatTilePath(path)} does not exist yet: the log has ${tree.size} entries`,
      );
    }
    if (level !== 'entries') return (await this.halt.onDamage(() => tree.tile(level, index))).bytes(width);
    const texts = await this.provedTexts(tree, index, width);
    return formatEntryBundle(texts.map((text) => Buffer.from(text, 'latin1')));
  }

  private async provedTexts(tree: TiledTree, index: number, width: number): Promise<string[]> {
    const start = index * TILE_WIDTH;
    const [tile, texts] = await Promise.all([
      this.halt.onDamage(() => tree.tile(0, index)),
      readEntryTexts(this.database.readers, start, start + width),
    ]);
    const isInTree = (text: string, at: number): boolean => equalBytes(leafHash(text), tile.node(0, at));
    if (texts.length === width && texts.every(isInTree)) return texts;
    // The slower read names the entry that is damaged, and halts the log.
    return (await this.entries.range(tree, start, start + width)).map(({ text }) => text);
  }
}
