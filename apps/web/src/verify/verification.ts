import type { EventPage, EventQuery } from './events.js';
import type { Answer, Job, Question, Report } from './worker-protocol.js';

/** The bundled worker.ts, put here by the build: a page on a disk can start a worker only from a blob. */
declare const WORKER_SOURCE: string;
const workerUrl = URL.createObjectURL(new Blob([WORKER_SOURCE], { type: 'text/javascript' }));

/** One job in a worker of its own, so that it can be ended at any point, with all its memory. */
export class Verification {
  readonly report: Promise<Report>;
  private readonly worker = new Worker(workerUrl);
  private readonly waiting = new Map<number, PromiseWithResolvers<unknown>>();
  private asked = 0;

  constructor(job: Job) {
    this.worker.onmessage = ({ data }: MessageEvent<Answer>) => {
      const waiter = this.waiting.get(data.id);
      this.waiting.delete(data.id);
      if ('error' in data) waiter?.reject(new Error(data.error));
      else waiter?.resolve(data.value);
    };
    this.worker.onerror = () => {
      const error = new Error('this browser could not run the check; try a newer one, or holdfast verify');
      for (const { reject } of this.waiting.values()) reject(error);
    };
    this.report = this.ask({ job });
  }

  events(query: EventQuery): Promise<EventPage> {
    return this.ask({ events: query });
  }

  end(): void {
    this.worker.terminate();
  }

  private ask<Value>(question: Question): Promise<Value> {
    const waiter = Promise.withResolvers<unknown>();
    this.waiting.set(++this.asked, waiter);
    this.worker.postMessage({ id: this.asked, ...question });
    return waiter.promise as Promise<Value>;
  }
}
