import { closeSync, fsync, mkdirSync, openSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { removeRemains } from '#service/durable-file';

const SYNCS_AT_ONCE = 16;
const syncFile = promisify(fsync);

/**
 * Writes many files below one folder. Each appears whole at once, and all become durable together:
 * that takes 1 to 2 ms a file, where waiting for the disk after each takes 8 to 19.
 */
export class FileWriter {
  private readonly unsynced = new Set<string>();

  /** `scratch` is a path on the same file system, which only this writer uses. */
  constructor(
    private readonly folder: string,
    private readonly scratch: string,
  ) {}

  write(path: string, content: Uint8Array | string): void {
    writeFileSync(this.scratch, content);
    this.unsynced.add(this.place(path));
  }

  /** For a file that vouches for others: not even a power cut leaves it torn, or ahead of what was written before. */
  async replace(path: string, content: string): Promise<void> {
    writeFileSync(this.scratch, content);
    this.unsynced.add(this.scratch);
    await this.sync();
    this.place(path);
    await this.sync();
  }

  /** After a failure. What was written since the last `replace` must be written again. */
  abandon(): void {
    this.unsynced.clear();
    removeRemains(this.scratch);
  }

  private place(path: string): string {
    const target = join(this.folder, path);
    if (!this.unsynced.has(dirname(target))) {
      mkdirSync(dirname(target), { recursive: true });
      // Windows cannot sync a folder.
      for (let above = path; above !== '.' && process.platform !== 'win32';) {
        this.unsynced.add(join(this.folder, (above = dirname(above))));
      }
    }
    renameSync(this.scratch, target);
    return target;
  }

  private async sync(): Promise<void> {
    const paths = [...this.unsynced];
    this.unsynced.clear();
    const work = async (): Promise<void> => {
      for (let path = paths.pop(); path !== undefined; path = paths.pop()) {
        const file = openSync(path, process.platform === 'win32' ? 'r+' : 'r');
        await syncFile(file).finally(() => closeSync(file));
      }
    };
    await Promise.all(Array.from({ length: SYNCS_AT_ONCE }, work));
  }
}
