import { once } from 'node:events';
import { join } from 'node:path';
import { SHARE_ENV, Worker } from 'node:worker_threads';
import type { ServerFlags } from '#server';
import { packageFolder } from '../files/read-file.js';
import type { ServerMessage, ServerState } from './server-thread.js';

/**
 * Three semi-spaces of 64 MB. In Node's own 16 MB, the requests of 1,024 clients outlive two collections and are
 * promoted, which takes a quarter of the server's time. It is used only under such load.
 */
const YOUNG_GENERATION_MB = 192;

/**
 * Starts the log in a thread of its own. V8 sizes a heap only when it makes it, so this is how the size takes effect
 * without a flag for `node`.
 */
export function startInThread(
  flags: ServerFlags,
  onStarting: () => void,
): Promise<ServerState & { close(): Promise<void> }> {
  const thread = new Worker(join(packageFolder(), 'dist/bin/server-thread.js'), {
    workerData: flags,
    env: SHARE_ENV,
    resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB },
  });
  const close = async (): Promise<void> => {
    thread.postMessage('close');
    await once(thread, 'exit');
  };
  return new Promise((resolve, reject) => {
    thread.on('error', reject).on('message', (message: ServerMessage) => {
      if (message === 'starting') return onStarting();
      // From here on, an error in the thread is an uncaught one of the program.
      thread.off('error', reject);
      resolve({ ...message, close });
    });
  });
}
