import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SHARE_ENV, Worker } from 'node:worker_threads';
import type { ServerFlags } from '#server';
import { packageFolder } from '../files/read-file.js';
import type { ServerNews, ServerOrder, ServerState } from './server-main.js';

/**
 * Three semi-spaces of 64 MB, which V8 grows into only under load. In Node 20's own 16 MB, the requests of 1,024
 * clients outlive two collections and are promoted, which costs over a fifth of the server's time.
 */
const YOUNG_GENERATION_MB = 192;
const EXIT_WAIT_MS = 1000;

/**
 * The log, in a thread of its own. V8 sizes a heap only when it makes one, so this is how the size takes effect
 * without a flag for `node`.
 */
export class ServerThread {
  /** An error in the thread rejects this or, once it has started, is an uncaught one of the program. */
  readonly started: Promise<ServerState>;
  private readonly worker: Worker;
  private readonly ended: Promise<number>;
  private lastOrder: ServerOrder | undefined;

  constructor(flags: ServerFlags, onStarting: () => void) {
    const worker = (this.worker = new Worker(join(packageFolder(), 'dist/bin/server-main.js'), {
      workerData: flags,
      env: SHARE_ENV,
      resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB },
    }));
    this.ended = new Promise((resolve) => worker.once('exit', resolve));
    this.started = new Promise((resolve, reject) => {
      worker.on('error', reject).on('message', (news: ServerNews) => {
        if (news === 'starting') return onStarting();
        worker.off('error', reject);
        resolve(news);
      });
      void this.checkEnd().catch(reject);
    });
  }

  /** Once `stop` resolves, commits and answers what was accepted. Throws if the thread ends in any other way. */
  async runUntil(stop: Promise<void>): Promise<void> {
    void stop.then(() => this.order('close'));
    await this.checkEnd();
  }

  /** Lets the thread's exit hooks run, unless it is stuck. They flush its log lines, and end a signer that hangs. */
  async abort(): Promise<void> {
    this.order('exit');
    await Promise.race([this.ended, sleep(EXIT_WAIT_MS)]);
  }

  private order(order: ServerOrder): void {
    this.worker.postMessage((this.lastOrder = order));
  }

  private async checkEnd(): Promise<void> {
    const status = await this.ended;
    if (this.lastOrder === 'exit' || (this.lastOrder === 'close' && status === 0)) return;
    throw new Error(`the server's thread ended with status ${status}`);
  }
}
