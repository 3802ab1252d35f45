import { setFlagsFromString } from 'node:v8';
import { PGlite } from '@electric-sql/pglite';
import { reasonOf } from '#service';
import { DurableFiles } from './durable-files.js';
import { errorText, firstColumn, frame, split, typeOf } from './protocol.js';

const START_PARAMETERS = [
  // -F turns fsync off.
  ...PGlite.defaultStartParams.filter((parameter) => parameter !== '-F'),
  ...[
    // PGlite's fdatasync, the default, does nothing.
    'wal_sync_method=fsync',
    'max_wal_size=64MB',
    'min_wal_size=32MB',
    // Its timer would keep the process alive.
    'log_startup_progress_interval=0',
  ].flatMap((setting) => ['-c', setting]),
];

/** The exit status by which PGlite's Postgres reports an ordinary SQL error to its main loop. */
const SQL_ERROR_STATUS = 100;

/** PGlite's one Postgres session, spoken to in protocol messages. */
export class Backend {
  #crashed = false;

  static async start(folder: string): Promise<Backend> {
    // V8 optimises Postgres's busy functions on four threads, and the memory that each needs stays with the process.
    // One thread does the same work, and saves 30 MB of 490 in a first start.
    setFlagsFromString('--wasm-num-compilation-tasks=1');
    const files = new DurableFiles(folder);
    let complaint: string | undefined;
    const onStderr = (line: string): boolean => {
      complaint = /(?:FATAL|PANIC):\s*(.*)/.exec(line)?.[1] ?? complaint;
      return false;
    };
    try {
      return new Backend(await PGlite.create({ fs: files, startParams: START_PARAMETERS, onStderr }), files);
    } catch (cause) {
      files.abandon();
      throw new Error(complaint ?? describeFailure(cause), { cause });
    }
  }

  private constructor(
    private readonly pglite: PGlite,
    private readonly files: DurableFiles,
  ) {
    this.#stopAtCrash();
  }

  /** Once true, only a new backend can go on, by replaying the write-ahead log. */
  get crashed(): boolean {
    return this.#crashed;
  }

  /** Runs whole client messages, and returns the messages that answer them. Throws only on a crash. */
  async exchange(request: Buffer): Promise<Buffer[]> {
    const chunks: Buffer[] = [];
    const answer = (): Buffer[] => split(chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks)).messages;
    try {
      await this.pglite.execProtocolRawStream(request, {
        syncToFs: false,
        // Copied, since this is a view of memory that Postgres is about to reuse.
        onRawData: (bytes) => void chunks.push(Buffer.from(bytes)),
      });
    } catch (cause) {
      this.#crashed = true;
      this.files.abandon();
      throw new Error(`the embedded Postgres stopped: ${errorIn(answer()) ?? describeFailure(cause)}`, {
        cause,
      });
    }
    return answer();
  }

  /** Runs the multiplexer's own SQL, and returns the first column of each row. */
  async run(sql: string): Promise<string[]> {
    const answer = await this.exchange(frame('Q', sql, '\0'));
    const error = errorIn(answer);
    if (error !== undefined) throw new Error(error);
    return answer.filter((message) => typeOf(message) === 'D').map(firstColumn);
  }

  async close(): Promise<void> {
    if (!this.#crashed) await this.pglite.close();
  }

  /**
   * PGlite's loop swallows every exception, even that of a PANIC after a failed write to the log, and
   * runs on with broken state. So after a crash, each call that the loop makes throws it again.
   */
  #stopAtCrash(): void {
    const postgres = this.pglite.Module;
    for (const name of ['_PostgresMainLoopOnce', '_PostgresMainLongJmp'] as const) {
      const step = postgres[name];
      postgres[name] = () => {
        try {
          step();
        } catch (error) {
          if ((error as { status?: number }).status !== SQL_ERROR_STATUS) {
            postgres.stackRestore = postgres._PostgresSendReadyForQueryIfNecessary = () => {
              throw error;
            };
          }
          throw error;
        }
      };
    }
  }
}

function errorIn(answer: Buffer[]): string | undefined {
  const error = answer.findLast((message) => typeOf(message) === 'E');
  return error && errorText(error);
}

/** Emscripten's numbers, which are not the system's. */
const FILE_ERRORS: Record<number, string> = {
  2: 'permission denied',
  19: 'disk quota exceeded',
  22: 'file too large',
  29: 'I/O error',
  33: 'too many open files',
  44: 'no such file or directory',
  51: 'no space left on device',
  63: 'operation not permitted',
  69: 'read-only file system',
};

/** What PGlite threw, in words. A file operation that fails outside Postgres throws only a number. */
function describeFailure(thrown: unknown): string {
  const { name, errno = 0 } = (thrown ?? {}) as { name?: string; errno?: number };
  return (name === 'ErrnoError' ? FILE_ERRORS[errno] : undefined) ?? reasonOf(thrown);
}
