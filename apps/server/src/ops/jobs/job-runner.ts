import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { JobsOptions } from 'bullmq';
import { ThrottledWarning } from '#service';
import type { Database } from '../../storage/database.js';
import { JobPool } from './job-pool.js';

/**
 * Background work, run by whichever instance is free. A job carries no data: it reads what is to be done from
 * the database. It may run sooner than it asked to, and two runs may overlap or be cut short.
 */
export interface Job {
  readonly name: string;
  /** Resolves to the milliseconds until it should run again. A run that throws is retried. */
  run(stopping: AbortSignal): Promise<number>;
}

const RECONNECT_MS = 1000;
const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 30_000;
const STOP_WAIT_MS = 500;
/** BullMQ schedules by the wall clock, and one that was wrong leaves the next run far off. So an idle worker asks for one. */
const IDLE_MS = 5000;

const WORKER_OPTIONS = {
  // The run of an instance that was killed passes to another within 15 s.
  lockDuration: 5000,
  stalledInterval: 5000,
  maxStalledCount: 1_000_000,
  // In seconds. A new job wakes the worker by NOTIFY.
  drainDelay: 60,
  runRetryDelay: 100,
};

type Add = (options: JobsOptions) => Promise<unknown>;

/** One job's BullMQ queue and worker. */
export class JobRunner {
  private readonly stopping = new AbortController();
  private readonly queueWarning: ThrottledWarning;
  private readonly runWarning: ThrottledWarning;
  private supervising: Promise<void> | undefined;
  private retryMs = FIRST_RETRY_MS;
  /** By the monotonic clock. `Infinity` during a run. */
  private dueAt = 0;

  constructor(
    private readonly job: Job,
    private readonly queueName: string,
    private readonly database: Database,
  ) {
    this.queueWarning = new ThrottledWarning(
      `the queue of the job ${job.name} failed, and is being reopened`,
    );
    this.runWarning = new ThrottledWarning(`the job ${job.name} failed, and is being retried`);
  }

  start(): void {
    this.supervising ??= this.supervise();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.supervising;
  }

  // After an error BullMQ may retry without a pause, or keep a failed first connection for ever. So it is replaced.
  private async supervise(): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      await this.workUntilFailure().catch((error: unknown) => this.queueWarning.report(error));
      await sleep(RECONNECT_MS, undefined, { signal }).catch(() => {});
    }
  }

  private async workUntilFailure(): Promise<void> {
    const { Queue, Worker, createPostgresBackend } = await import('bullmq');
    const failed = new AbortController();
    const fail = (error: unknown): void => failed.abort(error);
    const { signal: stopping } = this.stopping;
    if (stopping.aborted) return;
    const ended = once(failed.signal, 'abort');
    stopping.addEventListener('abort', fail);

    const connections = new JobPool(this.database);
    const connection = connections.pool;
    const queue = new Queue(
      this.queueName,
      {
        connection,
        defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
        streams: { events: { maxLen: 100 } },
      },
      createPostgresBackend,
    ).on('error', fail);
    // To number jobs itself, BullMQ would create a sequence, which a runtime role may not.
    const add: Add = (options) =>
      queue
        .add(this.job.name, {}, { ...options, jobId: randomUUID() })
        .catch((error: unknown) => fail(error));
    const worker = new Worker(
      this.queueName,
      () => this.runOnce(add),
      { connection, ...WORKER_OPTIONS },
      createPostgresBackend,
    ).on('error', fail);
    const askForRun = (): void => {
      this.dueAt = performance.now();
      void add({});
    };
    askForRun();
    const idleCheck = setInterval(() => performance.now() > this.dueAt + IDLE_MS && askForRun(), 1000);

    await ended;
    clearInterval(idleCheck);
    stopping.removeEventListener('abort', fail);
    // A run that finishes schedules the next for other instances; one that is cut off passes to them later.
    const finished = stopping.aborted ? worker.pause().catch(() => {}) : undefined;
    await Promise.race([finished, sleep(STOP_WAIT_MS, undefined, { ref: false })]);
    // Ends the worker's wait for a job, whose timer would keep the process alive.
    void worker.disconnect().catch(() => {});
    void Promise.allSettled([worker.close(true), queue.close()]);
    await nextTurn();
    connections.destroy();
    if (!stopping.aborted) throw failed.signal.reason;
  }

  private async runOnce(add: Add): Promise<void> {
    let next: number;
    this.dueAt = Infinity;
    try {
      next = await this.job.run(this.stopping.signal);
      this.retryMs = FIRST_RETRY_MS;
    } catch (error) {
      if (!this.stopping.signal.aborted) this.runWarning.report(error);
      next = this.retryMs;
      this.retryMs = Math.min(2 * next, LAST_RETRY_MS);
    }
    this.dueAt = performance.now() + next;
    // Replaces a run that is not yet due, so that all instances keep one schedule between them.
    const delay = Math.max(1, Math.ceil(next));
    await add({ delay, deduplication: { id: 'next', ttl: delay, extend: true, replace: true } });
  }
}
