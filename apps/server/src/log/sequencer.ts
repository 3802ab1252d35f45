import { setImmediate as nextTurn } from 'node:timers/promises';
import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { LineThrottle, logger } from '#service';
import type { Placement, Submission } from './batch.js';
import { Committer, type Commit, type UnsignedCommit } from './committer.js';
import { LogError, shuttingDown } from './errors.js';
import { Publisher } from './publisher.js';
import { SignerError } from './signing-key.js';

const MAX_BATCH = 2048;
const ENTRIES_A_TURN = 1000;
/** Sending a reply costs about as much as writing this many entries into one. */
const ENTRIES_A_REPLY = 15;

interface Sequenced {
  readonly commit: Commit;
  /** Of this request's submissions, in order. */
  readonly placements: readonly Placement[];
}

interface CommitFigures {
  readonly submissions: number;
  readonly appended: number;
  /** By the oldest submission, in the queue. */
  readonly waitedMs: number;
  readonly commitMs: number;
}

interface Waiting {
  readonly queuedAt: number;
  readonly submissions: readonly Submission[];
  resolve(result: Sequenced): void;
  reject(error: unknown): void;
}

/** Group commit with no timer: the next batch is whatever arrived during the last commit. */
@Injectable()
export class Sequencer implements OnModuleDestroy {
  private readonly queue = new SubmissionQueue<Waiting>();
  private working: Promise<void> | undefined;
  private answering: Promise<void> | undefined;
  private draining = false;
  private readonly failureThrottle = new LineThrottle();
  onCommit: ((figures: CommitFigures) => void) | undefined;
  /** The last batch that failed, unless entries have been appended since. */
  lastFailure: { readonly at: number; readonly submissions: number } | undefined;

  constructor(
    private readonly committer: Committer,
    private readonly publisher: Publisher,
  ) {}

  get isDraining(): boolean {
    return this.draining;
  }

  get queueDepth(): number {
    return this.queue.depth;
  }

  /** Resolves only once the entries are committed and a checkpoint over them is signed. */
  submit(submissions: readonly Submission[]): Promise<Sequenced> {
    return new Promise((resolve, reject) => {
      if (this.draining) throw shuttingDown();
      if (!this.queue.offer({ queuedAt: performance.now(), submissions, resolve, reject })) {
        throw new LogError(
          'queue_full',
          'too many submissions are waiting for a commit; send the request again',
        );
      }
      this.working ??= this.work();
    });
  }

  /** Takes nothing new, and commits what was accepted. */
  async onModuleDestroy(): Promise<void> {
    this.draining = true;
    await this.working;
    await this.answering;
  }

  private async work(): Promise<void> {
    // Requests that are already readable join the first batch.
    await nextTurn();
    while (!this.queue.isEmpty) await this.commit();
    this.working = undefined;
  }

  private async commit(): Promise<void> {
    const began = performance.now();
    let chosen: readonly Waiting[] | undefined;
    const requests = (): readonly Waiting[] => (chosen ??= this.queue.take(MAX_BATCH));
    try {
      const unsigned = await this.committer.commit(() =>
        requests().flatMap(({ submissions }) => submissions),
      );
      // The database works on the next batch while this one is signed and answered, but gets no further ahead.
      // So at most two commits have no checkpoint.
      const earlier = this.answering;
      this.answering = this.answer(requests(), unsigned, began, earlier);
      await earlier;
    } catch (error) {
      this.refuse(requests(), error);
    }
  }

  private async answer(
    requests: readonly Waiting[],
    unsigned: UnsignedCommit,
    began: number,
    earlier: Promise<void> | undefined,
  ): Promise<void> {
    try {
      // Sign only after COMMIT: a signature on a tree that was then rolled back would prove a fork.
      const commit = { ...unsigned, snapshot: await this.publisher.publish(unsigned.head) };
      const appended = commit.growth.edge.size - commit.growth.firstIndex;
      if (appended > 0) this.lastFailure = undefined;
      this.onCommit?.({
        submissions: commit.placements.length,
        appended,
        // A failed signature may have emptied the queue while this commit waited for its turn.
        waitedMs: Math.max(0, began - (requests[0]?.queuedAt ?? began)),
        commitMs: performance.now() - began,
      });
      await earlier;
      await reply(requests, commit);
    } catch (error) {
      this.refuse(requests, error);
    }
  }

  private refuse(requests: readonly Waiting[], error: unknown): void {
    if (!(error instanceof LogError)) {
      const submissions = requests.reduce((sum, request) => sum + request.submissions.length, 0);
      this.lastFailure = { at: performance.now(), submissions };
      const omitted = this.failureThrottle.take();
      if (omitted) logger.error({ err: error, ...omitted }, 'a batch could not be committed');
    }
    const refusal = error instanceof LogError ? error : writeFailed();
    // Or each batch in the queue would wait out a hanging signer in its turn, and so would a shutdown.
    const queued = error instanceof SignerError ? this.queue.take(Infinity) : [];
    for (const request of [...requests, ...queued]) request.reject(refusal);
  }
}

/**
 * In short turns of the event loop, since Node accepts one new connection a turn. Under 1,024 clients, 20 new
 * connections then waited 0.4 s at most, against 1 s.
 */
async function reply(requests: readonly Waiting[], commit: Commit): Promise<void> {
  let next = 0;
  let left = 0;
  for (const request of requests) {
    if (left <= 0) {
      await nextTurn();
      left = ENTRIES_A_TURN;
    }
    const count = request.submissions.length;
    request.resolve({ commit, placements: commit.placements.slice(next, (next += count)) });
    left -= count + ENTRIES_A_REPLY;
  }
}

function writeFailed(): LogError {
  return new LogError(
    'database_unavailable',
    'the log could not confirm the write. Send the same request again: it cannot make a second entry',
  );
}

export const QUEUE_CAPACITY = 65_536;

/** The requests that wait for a commit. Bounded, and no recorder can take the space that another would need. */
export class SubmissionQueue<Request extends { readonly submissions: readonly Submission[] }> {
  private requests: Request[] = [];
  private readonly heldBy = new Map<number, number>();
  private held = 0;

  constructor(private readonly capacity: number = QUEUE_CAPACITY) {}

  get isEmpty(): boolean {
    return this.requests.length === 0;
  }

  /** In submissions. */
  get depth(): number {
    return this.held;
  }

  /** All of a request, or none. A recorder may hold only as much as it leaves free. */
  offer(request: Request): boolean {
    this.count(request, 1);
    const free = this.capacity - this.held;
    const fits = request.submissions.every(({ recorder }) => this.heldBy.get(recorder.id)! <= free);
    if (fits) this.requests.push(request);
    else this.count(request, -1);
    return fits;
  }

  /** The oldest requests, whole, so that each is answered under one checkpoint. */
  take(maxSubmissions: number): Request[] {
    let requests = 0;
    for (let taken = 0; requests < this.requests.length; requests++) {
      taken += this.requests[requests]!.submissions.length;
      if (taken > maxSubmissions && requests > 0) break;
    }
    const batch = this.requests.splice(0, requests);
    for (const request of batch) this.count(request, -1);
    return batch;
  }

  private count({ submissions }: Request, change: 1 | -1): void {
    this.held += change * submissions.length;
    for (const { recorder } of submissions)
      this.heldBy.set(recorder.id, (this.heldBy.get(recorder.id) ?? 0) + change);
  }
}
