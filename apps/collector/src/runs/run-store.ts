// A small file for each run, named by the hash of its id. The folder that it lies in is the run's state, so a change
// of state is one rename.
import { createHmac, hash, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Inject, Injectable } from '@nestjs/common';
import type { ExternalSeal } from '#recorder';
import { logger, writeDurably, writeDurablySync } from '#service';
import type { Source } from '../recording/open-runs.js';
import { Settings } from '../recording/settings.js';

const LIVE_STATES = ['open', 'sealing', 'abandoning'] as const;
export type LiveState = (typeof LIVE_STATES)[number];

export interface RunRecord {
  readonly name: string;
  readonly source: Source;
  /** A hash of the request that started it. */
  readonly request?: string;
}

export interface EndedRun extends RunRecord {
  /** Absent if its journal was damaged. */
  readonly seal?: ExternalSeal;
}

export function hashOfId(id: string): string {
  return hash('sha256', id);
}

@Injectable()
export class RunStore {
  private readonly folder: string;
  private readonly secret: Buffer;

  constructor(@Inject(Settings) settings: Settings) {
    this.folder = join(settings.stateFolder, 'runs-v1');
    for (const state of [...LIVE_STATES, 'ended']) mkdirSync(join(this.folder, state), { recursive: true });
    const path = join(this.folder, 'secret');
    if (!existsSync(path)) writeDurablySync(path, randomBytes(32));
    this.secret = readFileSync(path);
  }

  /** One key always gives one id, so a retry can be told its id although that is stored nowhere. */
  newId(key: string | undefined): string {
    const bytes =
      key === undefined ? randomBytes(32) : createHmac('sha256', this.secret).update(key).digest();
    return `run_${bytes.toString('base64url')}`;
  }

  /** The runs that have not ended. What a crash left half done is removed. */
  *load(): Generator<{ idHash: string; state: LiveState; record: RunRecord }> {
    for (const state of LIVE_STATES) {
      for (const idHash of readdirSync(join(this.folder, state))) {
        if (idHash.endsWith('.tmp') || existsSync(this.pathOf('ended', idHash))) {
          this.remove(idHash, state);
          continue;
        }
        const record = this.read(state, idHash);
        if (record !== undefined) yield { idHash, state, record };
      }
    }
  }

  create(idHash: string, record: RunRecord): Promise<void> {
    return writeDurably(this.pathOf('open', idHash), JSON.stringify(record));
  }

  move(idHash: string, from: LiveState, to: LiveState): void {
    renameSync(this.pathOf(from, idHash), this.pathOf(to, idHash));
  }

  remove(idHash: string, state: LiveState): void {
    rmSync(this.pathOf(state, idHash), { force: true });
  }

  end(idHash: string, run: EndedRun): Promise<void> {
    return writeDurably(this.pathOf('ended', idHash), JSON.stringify(run));
  }

  ended(idHash: string): EndedRun | undefined {
    return existsSync(this.pathOf('ended', idHash)) ? this.read('ended', idHash) : undefined;
  }

  /** One damaged file must not keep all other runs from going on. */
  private read(state: string, idHash: string): RunRecord | undefined {
    const path = this.pathOf(state, idHash);
    const text = readFileSync(path, 'utf8');
    try {
      const record = JSON.parse(text) as RunRecord;
      if (typeof record.name === 'string') return record;
    } catch {
      // Reported below.
    }
    logger.error(
      { path },
      'a run\'s record is damaged and is passed over; "holdfast recover" seals an open run',
    );
    return undefined;
  }

  private pathOf(state: string, idHash: string): string {
    return join(this.folder, state, idHash);
  }
}
