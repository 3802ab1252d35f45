import {
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';

export type DataFile =
  'log.key' | 'log.key.new' | 'admin.token' | 'trust.txt' | 'client.env' | 'released.checkpoint' | 'database';

/** The files that an instance keeps outside the database. Every change is atomic and durable. */
export class DataFolder {
  constructor(readonly folder: string) {}

  create(): void {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
  }

  path(file: DataFile): string {
    return join(this.folder, file);
  }

  has(file: DataFile): boolean {
    return existsSync(this.path(file));
  }

  read(file: DataFile): string | undefined {
    return this.has(file) ? readFileSync(this.path(file), 'utf8') : undefined;
  }

  write(file: DataFile, text: string): void {
    const draft = `${this.path(file)}.tmp`;
    writeFileSync(draft, text, { mode: file === 'trust.txt' ? 0o644 : 0o600, flush: true });
    this.move(draft, file);
  }

  rename(from: DataFile, to: DataFile): void {
    this.move(this.path(from), to);
  }

  remove(file: DataFile): void {
    rmSync(this.path(file), { force: true });
  }

  private move(from: string, to: DataFile): void {
    renameSync(from, this.path(to));
    // Windows cannot open a folder, and journals the rename itself.
    if (process.platform === 'win32') return;
    const descriptor = openSync(this.folder, 'r');
    try {
      fsyncSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
  }
}
