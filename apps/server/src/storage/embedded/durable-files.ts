import fs from 'node:fs';
import { NodeFS } from '@electric-sql/pglite/nodefs';

/** Forces a file, or a folder's list of names, to disk. */
export function syncPath(path: string): void {
  const isFolder = fs.statSync(path).isDirectory();
  // Windows cannot sync a folder, and journals its changes itself.
  if (isFolder && process.platform === 'win32') return;
  const descriptor = fs.openSync(path, isFolder ? 'r' : 'r+');
  try {
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

interface Stream {
  /** Node's descriptor. Emscripten keeps none for a folder. */
  nfd?: number;
  node: unknown;
}

/** The parts of Emscripten's file systems that are used here. */
interface Runtime {
  FS: { streams: (Stream | null)[]; close(stream: Stream): void };
  NODEFS: {
    stream_ops: { fsync?: (stream: Stream) => number };
    realPath(node: unknown): string;
    /** Turns Node's errors into errno values. */
    tryFSOperation(operation: () => void): void;
  };
}

/** A folder as PGlite's disk. PGlite's own takes an fsync and does nothing. */
export class DurableFiles extends NodeFS {
  #runtime: Runtime | undefined;

  override async init(...args: Parameters<NodeFS['init']>): ReturnType<NodeFS['init']> {
    const { emscriptenOpts } = await super.init(...args);
    emscriptenOpts.preRun?.push((module) => {
      const { NODEFS } = (this.#runtime = module as unknown as Runtime);
      NODEFS.stream_ops.fsync = ({ nfd, node }) => {
        NODEFS.tryFSOperation(() =>
          nfd === undefined ? syncPath(NODEFS.realPath(node)) : fs.fsyncSync(nfd),
        );
        return 0;
      };
    });
    return { emscriptenOpts };
  }

  /** Closes what a crashed Postgres left open, without running any more of its code. */
  abandon(): void {
    const files = this.#runtime?.FS;
    for (const stream of files?.streams ?? []) if (stream?.nfd !== undefined) files?.close(stream);
  }
}
