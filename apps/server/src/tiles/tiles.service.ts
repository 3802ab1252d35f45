import { Injectable } from '@nestjs/common';
import { formatEntryBundle, formatTilePath, TILE_WIDTH, type TilePath } from '#tlog';
import { EntriesService } from '../entries/entries.service.js';
import { Problem } from '../http/problem.js';
import { Halt } from '../tree/halt.js';
import { LogHead } from '../tree/log-head.js';

@Injectable()
export class TilesService {
  constructor(
    private readonly head: LogHead,
    private readonly entries: EntriesService,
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
    const entries = await this.entries.range(tree, start, start + width);
    return formatEntryBundle(entries.map(({ text }) => Buffer.from(text, 'latin1')));
  }
}
