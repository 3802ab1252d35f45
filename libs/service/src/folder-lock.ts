// The lock is a listening socket. The kernel closes it however its process ends, so no process id is
// trusted and nothing has to expire; and it is seen from other containers that mount the same folder.
// Its file calls are synchronous: a hook takes one lock in its life, and Node's thread pool would cost it 2 ms.
import { createHash, randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, openSync, readdirSync, rmSync } from 'node:fs';
import { mkdtemp, realpath, rm, symlink } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { StartupError } from './startup-error.js';

export interface FolderLock {
  release(): Promise<void>;
}

const SOCKET_NAME = /^lock-[0-9a-f]{12}$/;
/** A socket's path holds 103 bytes on macOS, of which its name takes 18. */
const MAX_FOLDER_BYTES = 85;
const ATTEMPTS = 5;

/** Keeps every other process on this machine out of the folder, which is created if need be. */
export async function lockDataFolder(folder: string): Promise<FolderLock> {
  const path = resolve(folder);
  let lock: FolderLock | undefined;
  try {
    mkdirSync(path, { recursive: true, mode: 0o700 });
    lock = process.platform === 'win32' ? await claimPipe(path) : await claimFolder(path);
  } catch (error) {
    const refusal = new StartupError(
      'data_folder_unusable',
      `the folder ${path} cannot be locked: ${(error as Error).message}. Choose a folder on a local disk that this user may write to.`,
    );
    throw Object.assign(refusal, { cause: error });
  }
  if (lock) return lock;
  throw new StartupError(
    'data_folder_locked',
    `the folder ${path} is in use by another Holdfast process. Stop that process, or give this one a folder of its own.`,
  );
}

async function claimPipe(folder: string): Promise<FolderLock | undefined> {
  const name = createHash('sha256')
    .update(await realpath(folder))
    .digest('hex');
  try {
    return await listen(`\\\\.\\pipe\\holdfast-${name}`);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return undefined;
    throw error;
  }
}

/** Each contender listens first and looks for others second, so two can both step back but never both win. */
async function claimFolder(folder: string): Promise<FolderLock | undefined> {
  const short = await shortPathTo(folder);
  try {
    for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
      const name = `lock-${randomBytes(6).toString('hex')}`;
      const socket = await listen(join(short.path, name));
      const release = async (): Promise<void> => {
        await socket.release();
        removeSocket(join(folder, name));
      };
      // A contender that looked between our bind and our listen took the socket for a dead one.
      if (!(await hasRival(short.path, name)) && existsSync(join(folder, name))) return { release };
      await release();
      await sleep(randomInt(20 * attempt));
    }
    return undefined;
  } finally {
    await short.discard();
  }
}

async function hasRival(folder: string, ownName: string): Promise<boolean> {
  for (const name of readdirSync(folder)) {
    if (name === ownName || !SOCKET_NAME.test(name)) continue;
    if (await isListening(join(folder, name))) return true;
    removeSocket(join(folder, name));
  }
  return false;
}

function removeSocket(path: string): void {
  if (existsSync(path)) rmSync(path, { force: true });
}

async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    // Anything else, such as the full backlog of a paused process, may come from a living holder.
    return !['ECONNREFUSED', 'ENOENT', 'ENOTSOCK'].includes((error as NodeJS.ErrnoException).code ?? '');
  } finally {
    socket.destroy();
  }
}

async function listen(path: string): Promise<FolderLock> {
  const server = createServer((socket) => socket.destroy()).unref();
  await once(server.listen(path), 'listening');
  return { release: () => new Promise((done) => server.close(() => done())) };
}

async function shortPathTo(folder: string): Promise<{ path: string; discard(): Promise<void> }> {
  if (Buffer.byteLength(folder) <= MAX_FOLDER_BYTES) return { path: folder, discard: async () => {} };
  // A container may have no writable temporary folder.
  if (process.platform === 'linux') {
    const descriptor = openSync(folder, 'r');
    return { path: `/proc/self/fd/${descriptor}`, discard: async () => closeSync(descriptor) };
  }
  const parent = await mkdtemp(join(tmpdir(), 'hf-'));
  await symlink(folder, join(parent, 'd'));
  return { path: join(parent, 'd'), discard: () => rm(parent, { recursive: true }) };
}
