import type { Writable } from 'node:stream';
import { MAX_LINE_BYTES, writeLine } from './lines.js';
import { deferred } from './waiting.js';

/** A line's place in the queue. Give it the line, or nothing to give the place up; only the first time counts. */
export type Place = (line?: Buffer | string) => void;

interface Entry {
  readonly bytes: number;
  line?: Buffer | string;
  isReady?: true;
}

/** Lines on their way to the server, in the client's order, also where a call among them must wait for its mark. */
export class ServerQueue {
  readonly #entries: Entry[] = [];
  #bytes = 0;
  #emptied = deferred();
  #written = Promise.resolve();

  constructor(private readonly server: Writable) {}

  reserve(bytes: number): Place {
    const entry: Entry = { bytes };
    if (this.#entries.push(entry) === 1) this.#emptied = deferred();
    this.#bytes += bytes;
    return (line) => {
      if (entry.isReady) return;
      Object.assign(entry, { line, isReady: true });
      this.#flush();
    };
  }

  send(line: Buffer | string): void {
    this.reserve(line.length)(line);
  }

  /** Ahead of any that wait. */
  sendNow(line: Buffer | string): void {
    this.#written = writeLine(this.server, line);
  }

  /** Resolves when another line may be taken on. Waiting for that is the back-pressure. */
  room(): Promise<void> {
    return this.#bytes > MAX_LINE_BYTES ? this.drained() : this.#written;
  }

  async drained(): Promise<void> {
    if (this.#entries.length > 0) await this.#emptied.promise;
    await this.#written;
  }

  #flush(): void {
    while (this.#entries[0]?.isReady) {
      const { bytes, line } = this.#entries.shift()!;
      this.#bytes -= bytes;
      if (line !== undefined) this.sendNow(line);
    }
    if (this.#entries.length === 0) this.#emptied.resolve();
  }
}
