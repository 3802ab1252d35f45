import { isMark, isRepeat, signStatement, type Entry } from '#anchor';
import { toBase64, type SignerKey } from '#tlog';
import { isTransient, type Connection } from './connection.js';
import { asFailure, ClientError, type ClientFailure } from './errors.js';
import {
  MalformedReply,
  parseObject,
  readAnchor,
  readCount,
  readList,
  readObject,
  readProblem,
  readText,
  toProblem,
  type Problem,
} from './replies.js';
import type { LoggedEntry, ReplyVerifier } from './reply-verifier.js';
import { Backoff } from './retry.js';
import type { Submission } from './submission.js';

export const MAX_BATCH_SIZE = 1000;

export interface Acknowledged extends LoggedEntry {
  /** False for a repeat: the entry was in the log already. */
  readonly created: boolean;
}

/** A recorder key, and the origin of the log that its statements are for. */
export interface Signer {
  readonly key: SignerKey;
  readonly origin: string;
}

/** Sends checked submissions, and proves that each answer is about what was sent. */
export class Submitter {
  constructor(
    private readonly connection: Connection,
    private readonly verifier: ReplyVerifier,
    private readonly signer?: Signer,
    /** The recorder whose token it must be. */
    private readonly expected?: string,
  ) {}

  async submit(submission: Submission): Promise<Acknowledged> {
    const reply = await this.connection.send({ method: 'POST', path: 'roots', body: this.body(submission) });
    return this.connection.parse(() => {
      if (reply.status >= 400) throw this.refusal(submission, readProblem(reply));
      const logged = this.verifier.entry(readAnchor(parseObject(reply.text)));
      return this.accept(submission, reply.status, logged);
    });
  }

  /**
   * One batch. What the log postpones is sent again, for as long as each `timeoutMs` sees some progress.
   * `fatal` is a failure that further batches would meet too.
   */
  async submitBatch(
    submissions: readonly Submission[],
    onAnswered?: (count: number) => void,
  ): Promise<{ results: (Acknowledged | ClientFailure)[]; fatal?: ClientFailure }> {
    const { timeoutMs, signal } = this.connection;
    const results: (Acknowledged | ClientFailure)[] = [];
    let pending = submissions.map((submission, position) => ({
      submission,
      position,
      body: this.body(submission),
    }));
    let backoff = new Backoff(timeoutMs, signal);
    try {
      for (;;) {
        const { checkpoint, answers, retryAfterMs } = await this.postBatch(pending.map(({ body }) => body));
        const postponed = answers.find(isTransient);
        const again = pending.filter(({ submission, position }, i) => {
          if (isTransient(answers[i]!)) return true;
          results[position] = this.settle(submission, answers[i]!, checkpoint);
          return false;
        });
        onAnswered?.(pending.length - again.length);
        if (postponed === undefined) return { results };
        if (again.length < pending.length) backoff = new Backoff(timeoutMs, signal);
        pending = again;
        if (!(await backoff.pause(retryAfterMs))) throw this.connection.failure(postponed);
      }
    } catch (error) {
      const fatal = asFailure(error);
      for (const { position } of pending) results[position] = fatal;
      return { results, fatal };
    }
  }

  private async postBatch(roots: readonly object[]) {
    const reply = await this.connection.send({ method: 'POST', path: 'roots/batch', body: { roots } });
    if (reply.status >= 400) throw this.plainRefusal(readProblem(reply));
    return this.connection.read(reply, (text) => {
      const batch = parseObject(text);
      const answers = readList(batch.results, 'results').map((value): Problem => {
        const result = readObject(value, 'results');
        const status = readCount(result.status, 'status');
        return status < 400 ? { status, anchor: result } : toProblem(status, result);
      });
      if (answers.length !== roots.length) {
        throw new MalformedReply(`it gave ${answers.length} results for ${roots.length} roots`);
      }
      const checkpoint = this.verifier.checkpoint(readText(batch.checkpoint, 'checkpoint')).note;
      return { checkpoint, answers, retryAfterMs: reply.retryAfterMs };
    });
  }

  private settle(submission: Submission, answer: Problem, checkpoint: string): Acknowledged | ClientFailure {
    try {
      return this.connection.parse(() =>
        answer.status >= 400
          ? this.refusal(submission, answer, checkpoint)
          : this.accept(
              submission,
              answer.status,
              this.verifier.entry(readAnchor(answer.anchor, checkpoint)),
            ),
      );
    } catch (error) {
      return asFailure(error);
    }
  }

  private body(submission: Submission): object {
    if (this.signer === undefined) return { ...submission, ...this.recorder };
    const claim = { ...submission, recorder: this.signer.key.name };
    return { ...claim, signature: signStatement(this.signer.origin, claim, this.signer.key) };
  }

  /** A token does not tell who the recorder is: unless the caller says, the client has to believe the log. */
  private get recorder(): Partial<Entry> {
    const recorder = this.signer?.key.name ?? this.expected;
    return recorder === undefined ? {} : { recorder };
  }

  private accept(
    { root, run, events, manifest }: Submission,
    status: number,
    logged: LoggedEntry,
  ): Acknowledged {
    this.verifier.expectMembers(logged, { ...this.recorder, root, run, events, manifest });
    const created = status === 201;
    if (this.signer !== undefined) {
      // The original of a repeat may be signed by another of the recorder's keys.
      const signed = created
        ? logged.recorderKey === toBase64(this.signer.key.publicKey)
        : logged.recorderKey !== undefined;
      if (!signed)
        throw this.verifier.falseReply('wrong_entry', `entry ${logged.index} lacks the recorder's signature`);
    }
    return { ...logged, created };
  }

  /** A conflict is believed only once the entry that stands in the way is proved. */
  private refusal(submission: Submission, problem: Problem, batchCheckpoint?: string): ClientFailure {
    if (problem.status !== 409) return this.plainRefusal(problem);
    const original = this.verifier.entry(readAnchor(problem.anchor, batchCheckpoint));
    const { entry } = original;
    const sealedBeforeMark = submission.events !== undefined && !isMark(entry);
    const events = sealedBeforeMark ? undefined : submission.events;
    this.verifier.expectMembers(original, { ...this.recorder, run: submission.run, events });
    const name = `run ${entry.recorder}/${entry.run}`;
    const when = `at ${new Date(entry.time).toJSON() ?? entry.time} (entry ${original.index})`;
    if (sealedBeforeMark) {
      return new ClientError('run_sealed', `${name} was sealed ${when}, so it takes no more marks`, original);
    }
    if (submission.run === undefined || isRepeat(entry, { ...submission, recorder: entry.recorder })) {
      throw this.verifier.falseReply(
        'wrong_entry',
        `it calls entry ${original.index} a conflict, which it is not`,
      );
    }
    const [theirs, ours] =
      entry.root === submission.root
        ? [`this root and ${describeManifest(entry)}`, describeManifest(submission)]
        : [`root ${entry.root}`, `root ${submission.root}`];
    const done = isMark(entry) ? `marked after ${entry.events} events` : 'sealed';
    return new ClientError(
      'conflict',
      `${name} was ${done} ${when} with ${theirs}, but this one has ${ours}; a new run needs a new name`,
      original,
    );
  }

  private plainRefusal(problem: Problem): ClientFailure {
    return problem.status === 404
      ? this.connection.unreadable('it has no /roots')
      : this.connection.failure(problem);
  }
}

function describeManifest({ manifest }: Pick<Entry, 'manifest'>): string {
  return manifest === undefined ? 'no manifest' : `manifest ${manifest}`;
}
