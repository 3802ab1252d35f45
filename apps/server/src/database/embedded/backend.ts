import { fsyncSync } from 'node:fs';
import { PGlite } from '@electric-sql/pglite';
import { NodeFS } from '@electric-sql/pglite/nodefs';
import { syncPath } from './sync-path.js';
import { errorField, firstColumn, frame, split, typeOf } from './wire.js';

const SETTINGS = [
  // PGlite's fdatasync, the default, does nothing.
  'wal_sync_method=fsync',
  'max_wal_size=128MB',
  'min_wal_size=32MB',
];

/** The parts of Emscripten's Node file system that durability needs. */
interface NodeFileSystem {
  stream_ops: { fsync?: (stream: { nfd?: number; node: unknown }) => number };
  realPath(node: unknown): string;
  tryFSOperation(operation: () => void): void;
}

/** PGlite's own file system takes an fsync and does nothing. */
class DurableFiles extends NodeFS {
  override async init(...args: Parameters<NodeFS['init']>): ReturnType<NodeFS['init']> {
    const { emscriptenOpts } = await super.init(...args);
    emscriptenOpts.preRun?.push((module) => {
      const files = (module as unknown as { NODEFS: NodeFileSystem }).NODEFS;
      files.stream_ops.fsync = ({ nfd, node }) => {
        // Emscripten keeps no descriptor for a folder.
        files.tryFSOperation(() => (nfd === undefined ? syncPath(files.realPath(node)) : fsyncSync(nfd)));
        return 0;
      };
    });
    return { emscriptenOpts };
  }
}

/** PGlite's one Postgres session, spoken to in protocol messages. */
export class Backend {
  static async start(folder: string): Promise<Backend> {
    const startParams = [
      // -F turns fsync off.
      ...PGlite.defaultStartParams.filter((parameter) => parameter !== '-F'),
      ...SETTINGS.flatMap((setting) => ['-c', setting]),
    ];
    return new Backend(await PGlite.create({ fs: new DurableFiles(folder), startParams }));
  }

  private constructor(private readonly pglite: PGlite) {}

  /** Runs whole client messages, and returns the messages that answer them. */
  async exchange(request: Buffer): Promise<Buffer[]> {
    const chunks: Buffer[] = [];
    await this.pglite.execProtocolRawStream(request, {
      syncToFs: false,
      // Copied, since this is a view of memory that Postgres is about to reuse.
      onRawData: (bytes) => void chunks.push(Buffer.from(bytes)),
    });
    return split(chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks)).messages;
  }

  /** Runs the bridge's own SQL, and returns the first column of each row. */
  async run(sql: string): Promise<string[]> {
    const answer = await this.exchange(frame('Q', sql, '\0'));
    const error = answer.find((message) => typeOf(message) === 'E');
    if (error) throw new Error(errorField(error, 'M'));
    return answer.filter((message) => typeOf(message) === 'D').map(firstColumn);
  }

  close(): Promise<void> {
    return this.pglite.close();
  }
}
