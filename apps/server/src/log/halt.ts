import { Injectable } from '@nestjs/common';
import { logger, seeRunbook } from '#service';
import { BadTileError, TILE_WIDTH, TlogError, type TileId } from '#tlog';
import { LogError } from './errors.js';

/** Rows that are not what the tree says. They can be repaired. */
export interface Damage {
  /** The first block of 256 entries that it touches, or `NO_BLOCK`. */
  readonly block: number;
  readonly cause: string;
}

export const NO_BLOCK = -1;
/** Kept in memory and logged at most. The rest wait in the database. */
export const MAX_KNOWN_DAMAGE = 16;

export const blockOfEntry = (index: number): number => Math.max(NO_BLOCK, Math.floor(index / TILE_WIDTH));
export const blockOfTile = ({ level, index }: Omit<TileId, 'width'>): number => index * TILE_WIDTH ** level;

/** Set while the database is known to contradict the log's own history. Meanwhile nothing is signed. */
@Injectable()
export class Halt {
  private lasting: string | undefined;
  private readonly known = new Map<number, Damage>();

  get isHalted(): boolean {
    return this.lasting !== undefined || this.known.size > 0;
  }

  get damage(): Damage[] {
    return [...this.known.values()];
  }

  /** Halts this instance for as long as it runs. Returns the error to throw; the first cause is kept. */
  because(cause: string): LogError {
    if (this.lasting === undefined)
      logger.error(
        { cause },
        `the log has halted, and signs nothing more; ${seeRunbook('the-guard-has-tripped')}`,
      );
    this.lasting ??= cause;
    return halted(cause);
  }

  /** Halts until the damage is seen to be repaired. Returns the error to throw. */
  damaged(damage: Damage): LogError {
    if (!this.known.has(damage.block) && this.known.size < MAX_KNOWN_DAMAGE) {
      logger.error({ cause: describe(damage) }, 'the log has halted, and signs nothing until it is repaired');
      this.known.set(damage.block, damage);
    }
    return halted(describe(damage));
  }

  /** After a second look at known damage: `remaining` is what is still wrong, and none if it was repaired. */
  revise(damage: Damage, remaining: readonly Damage[]): void {
    const here = remaining.find(({ block }) => block === damage.block);
    if (here === undefined) this.known.delete(damage.block);
    else this.known.set(here.block, here);
    for (const other of remaining) this.damaged(other);
    if (!this.isHalted) logger.info('the database agrees with the tree again, and the log signs again');
  }

  check(): void {
    if (this.lasting !== undefined) throw halted(this.lasting);
    for (const damage of this.known.values()) throw halted(describe(damage));
  }

  /** Runs work that reads tiles, and halts if one of them turns out not to be the tree's. */
  async onDamage<Result>(work: () => Promise<Result>): Promise<Result> {
    try {
      return await work();
    } catch (error) {
      const damage = tileDamage(error);
      // What is already known may name an entry, where this can name only the tree's last tiles.
      if (damage.block === NO_BLOCK) this.check();
      throw this.damaged(damage);
    }
  }
}

/** The damage that an error from reading tiles reports. Any other error is thrown on. */
export function tileDamage(error: unknown): Damage {
  if (!(error instanceof TlogError && error.code === 'bad_tile')) throw error;
  const isStored = error instanceof BadTileError && error.tile.width === TILE_WIDTH;
  return { block: isStored ? blockOfTile(error.tile) : NO_BLOCK, cause: error.message };
}

function describe({ cause }: Damage): string {
  return `the database is damaged: ${cause}`;
}

function halted(cause: string): LogError {
  return new LogError('log_halted', `the log has stopped signing, because ${cause}`);
}
