import { setImmediate as nextTurn } from 'node:timers/promises';
import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { logger } from '#service';
import { Problem } from '../http/problem.js';
import { LineBudget } from '../line-budget.js';
import type { Placement } from './batch.js';
import { Committer, type Commit } from './committer.js';
import { SubmissionQueue } from './queue.js';
import type { Submission } from './submission.js';

const MAX_BATCH = 2048;
const ENTRIES_A_TURN = 1000;
/** Sending a reply costs about as much as writing this many entries into one. */
const ENTRIES_A_REPLY = 15;

export interface Sequenced {
  readonly commit: Commit;
  /** Of this request's submissions, in order. */
  readonly placements: readonly Placement[];
}

export interface CommitFigures {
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
  private readonly failureLines = new LineBudget();
  onCommit: ((figures: CommitFigures) => void) | undefined;
  /** The last batch that failed, unless entries have been appended since. */
  lastFailure: { readonly at: number; readonly submissions: number } | undefined;

  constructor(private readonly committer: Committer) {}

  get isDraining(): boolean {
    return this.draining;
  }

  get queueDepth(): number {
    return this.queue.depth;
  }

  /** Resolves only once the entries are committed and a checkpoint over them is signed. */
  submit(submissions: readonly Submission[]): Promise<Sequenced> {
    return new Promise((resolve, reject) => {
      if (this.draining)
        throw new Problem('shutting_down', 'this instance is shutting down; send the request again');
      if (!this.queue.offer({ queuedAt: performance.now(), submissions, resolve, reject })) {
        throw new Problem(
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
    while (!this.queue.isEmpty) await this.commit(this.queue.take(MAX_BATCH));
    this.working = undefined;
  }

  private async commit(requests: readonly Waiting[]): Promise<void> {
    const began = performance.now();
    try {
      const commit = await this.committer.commit(requests.flatMap(({ submissions }) => submissions));
      const appended = commit.growth.edge.size - commit.growth.firstIndex;
      if (appended > 0) this.lastFailure = undefined;
      this.onCommit?.({
        submissions: commit.placements.length,
        appended,
        waitedMs: began - requests[0]!.queuedAt,
        commitMs: performance.now() - began,
      });
      // The database works on the next batch while these replies are written, but gets no further ahead.
      await this.answering;
      this.answering = answer(requests, commit);
    } catch (error) {
      if (!(error instanceof Problem)) {
        const submissions = requests.reduce((sum, request) => sum + request.submissions.length, 0);
        this.lastFailure = { at: performance.now(), submissions };
        const omitted = this.failureLines.take();
        if (omitted) logger.error({ err: error, ...omitted }, 'a batch could not be committed');
      }
      const problem = error instanceof Problem ? error : writeFailed();
      for (const request of requests) request.reject(problem);
    }
  }
}

/** In short turns of the event loop: Node accepts one new connection a turn, and reads the database once. */
async function answer(requests: readonly Waiting[], commit: Commit): Promise<void> {
  let next = 0;
  let room = 0;
  for (const request of requests) {
    if (room <= 0) {
      await nextTurn();
      room = ENTRIES_A_TURN;
    }
    const count = request.submissions.length;
    request.resolve({ commit, placements: commit.placements.slice(next, (next += count)) });
    room -= count + ENTRIES_A_REPLY;
  }
}

function writeFailed(): Problem {
  return new Problem(
    'database_unavailable',
    'the log could not confirm the write. Send the same request again: it cannot make a second entry',
  );
}
