import type { CallForm, Op } from '#bundle';
import { deliver, type Answer } from '../calls/answer.js';
import { revive, unwrap, type Fold, type Revived } from '../calls/tool-answer.js';

/** A call that the agent has made in a replay. Its chunks and its answer come when it is their turn. */
export class ReplayedCall {
  /** Whether the agent got just what it got live. */
  isExact = true;
  private chunksDue = 0;
  private outcome?: PromiseSettledResult<Answer>;
  private readonly waiters: (() => void)[] = [];

  /** Both are undefined if the recording has no such call. */
  constructor(
    readonly op: Op | undefined,
    readonly form: CallForm | undefined,
  ) {}

  releaseChunk(): void {
    this.chunksDue++;
    this.wake();
  }

  settle(outcome: PromiseSettledResult<Answer>): void {
    this.outcome ??= outcome;
    this.wake();
  }

  async answer(): Promise<Answer> {
    while (!this.outcome) await this.nextTurn();
    return unwrap(this.outcome);
  }

  /** What the tool gave, in the form in which it gave it. */
  result(fold: Fold | undefined): unknown {
    const { op } = this;
    // What run.call recorded is whole, as a generator's chunks are once they are joined.
    const form = this.form ?? (fold && { generator: 'async' });
    if (!op) return deliver({ answer: unwrap(this.outcome!) });
    const revived = revive(op, form, fold);
    this.isExact = revived.exact;
    if (!form?.generator)
      return form?.sync ? unwrap(revived.settled) : this.answer().then(() => unwrap(revived.settled));
    const generator = form.generator === 'sync' ? yieldAtOnce(revived) : this.yieldInTurn(revived);
    return form.sync ? generator : Promise.resolve(generator);
  }

  /** Whatever the caller asks, it gets the next thing that was recorded: live, the generator may have caught a throw. */
  private async *yieldInTurn({ chunks, settled }: Revived): AsyncGenerator<unknown, unknown> {
    let given = 0;
    const next = async (): Promise<IteratorResult<unknown, unknown>> => {
      while (given < chunks.length && given >= this.chunksDue && !this.outcome) await this.nextTurn();
      if (given < chunks.length) return { done: false, value: chunks[given++] };
      await this.answer();
      return { done: true, value: unwrap(settled) };
    };
    return yield* { [Symbol.asyncIterator]: () => ({ next, return: next, throw: next }) };
  }

  private nextTurn(): Promise<void> {
    return new Promise((resolve) => this.waiters.push(resolve));
  }

  private wake(): void {
    for (const resolve of this.waiters.splice(0)) resolve();
  }
}

function* yieldAtOnce({ chunks, settled }: Revived): Generator<unknown, unknown> {
  let given = 0;
  const next = (): IteratorResult<unknown, unknown> =>
    given < chunks.length ? { done: false, value: chunks[given++] } : { done: true, value: unwrap(settled) };
  return yield* { [Symbol.iterator]: () => ({ next, return: next, throw: next }) };
}
