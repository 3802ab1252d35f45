import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeDurablySync } from '#service';

export type DataFile = 'trust.txt' | 'client.env' | 'released.checkpoint' | 'database' | 'moving' | 'moved';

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
    writeDurablySync(this.path(file), text, file === 'trust.txt' ? 0o644 : 0o600);
  }
}
