// A tool that yields. Each chunk is journalled before the caller gets it, and the call ends when the generator does.
import { createHash, type Hash } from 'node:crypto';
import { types } from 'node:util';
import { omitted, type CallForm, type Json } from '#bundle';
import { Captured } from '../values/captured.js';
import type { Recording } from '../recording.js';
import { decodeValue } from '../values/decode.js';
import { MAX_VALUE_BYTES } from '../values/describe.js';
import { STILL_RUNNING, type Call } from './call.js';
import {
  afterRunning,
  CHUNK_DEPTH,
  describeFailure,
  describeOutput,
  settle,
  sizeAndHashOf,
  STREAM_TAG,
  unanswered,
  unwrap,
  type Described,
  type Fold,
  type Yielded,
} from './tool-answer.js';

type AnyGenerator = Generator<unknown, unknown, unknown> | AsyncGenerator<unknown, unknown, unknown>;
type Pulled = PromiseSettledResult<IteratorResult<unknown, unknown>>;

interface Context {
  readonly call: Call;
  readonly recording: Recording;
  readonly tool: string;
  readonly form: CallForm;
  readonly fold: Fold | undefined;
}

export function isGenerator(value: unknown): value is AnyGenerator {
  return types.isGeneratorObject(value) && Object.isExtensible(value);
}

/** Returns the same object, with methods of its own that record. */
export function recordGenerator(generator: AnyGenerator, context: Context): AnyGenerator {
  const isAsync = Symbol.asyncIterator in generator;
  const stream = new Stream({ ...context, form: { ...context.form, generator: isAsync ? 'async' : 'sync' } });
  const close = generator.return.bind(generator);
  const take = (pulled: Pulled): unknown => {
    try {
      pulled = stream.take(pulled);
    } catch (error) {
      // The caller gets nothing that the journal lacks, now or later.
      void (async () => close(undefined))().catch(() => {});
      throw error;
    }
    return unwrap(pulled);
  };
  for (const method of ['next', 'return', 'throw'] as const) {
    const original = generator[method].bind(generator);
    const value = (given: unknown): unknown => {
      stream.ask(method === 'return');
      const pulled = settle(() => context.call.within(() => original(given)));
      if (!isAsync) return take(pulled as Pulled);
      return (unwrap(pulled) as Promise<IteratorResult<unknown, unknown>>).then(
        (result) => take({ status: 'fulfilled', value: result }),
        (reason: unknown) => take({ status: 'rejected', reason }),
      );
    };
    Object.defineProperty(generator, method, { value, configurable: true, writable: true });
  }
  return generator;
}

class Stream {
  private readonly chunks: Json[] = [];
  private bytes = 0;
  /** Of the chunks from the first that did not fit, each with a line feed. */
  private rest?: { bytes: number; readonly hash: Hash };
  /** Its caller stopped it, or had not read to its end when the run ended. */
  private early?: 'stopped' | 'unread';
  private pending = 0;

  constructor(private readonly context: Context) {
    const { call, form } = context;
    call.noteForm(form);
    call.unreadSince = performance.now();
    call.onAbandon(() => {
      this.early = 'unread';
      if (this.pending === 0) return this.end(this.describeEnd(undefined), { unanswered: true });
      call.end(() => {
        call.noteForm({ ...form, unanswered: true });
        return unanswered('timeout', STILL_RUNNING, this.yielded());
      }, sizeAndHashOf);
    });
  }

  ask(toStop: boolean): void {
    this.pending++;
    this.context.call.unreadSince = undefined;
    if (toStop) this.early = 'stopped';
  }

  /** Returns what the caller gets. Throws if the journal cannot be written. */
  take(pulled: Pulled): Pulled {
    const { call, recording, tool } = this.context;
    if (--this.pending === 0) call.unreadSince = performance.now();
    if (pulled.status === 'rejected') pulled = { status: 'rejected', reason: afterRunning(pulled.reason) };
    if (call.answer) return pulled;
    if (pulled.status === 'rejected')
      this.end(describeFailure(pulled.reason, tool, recording.parts.capturer, this.yielded()));
    else if (pulled.value.done) this.end(this.describeEnd(pulled.value.value));
    else this.add(pulled.value.value);
    return pulled;
  }

  private add(value: unknown): void {
    const { call, recording } = this.context;
    const json = this.describe(value, CHUNK_DEPTH);
    const chunk = new Captured(json);
    const bytes = chunk.bytes + 1;
    const fits = !this.rest && (this.bytes += bytes) <= MAX_VALUE_BYTES;
    try {
      if (!this.rest && recording.writer.chunk(call.index, fits ? chunk : undefined))
        return void this.chunks.push(json);
    } catch (error) {
      call.end(
        () => unanswered('tool_error', 'the journal could not take a chunk', this.yielded()),
        sizeAndHashOf,
      );
      throw error;
    }
    this.rest ??= { bytes: 0, hash: createHash('sha256') };
    this.rest.bytes += bytes;
    this.rest.hash.update(`${chunk.text}\n`);
  }

  private yielded(): Yielded {
    const { chunks, rest } = this;
    return { chunks, ...(rest && { rest: omitted(rest.bytes, rest.hash.copy().digest('hex')) }) };
  }

  private describeEnd(returned: unknown): Described {
    const { fold } = this.context;
    if (fold && !this.rest && !this.early) {
      // What the redaction hook made of the chunks may not join.
      const chunks = this.chunks.map((chunk) => decodeValue(chunk));
      const joined = settle(() => ({
        value: fold.join(chunks),
        sizes: fold.sizeOf && chunks.map(fold.sizeOf),
      }));
      if (joined.status === 'fulfilled')
        return {
          ...describeOutput(this.describe(joined.value.value, 0)),
          form: { sizes: joined.value.sizes },
        };
    }
    return describeOutput({
      [STREAM_TAG]: {
        ...this.yielded(),
        ...(returned !== undefined && { returned: this.describe(returned, CHUNK_DEPTH) }),
        ...(this.early && { [this.early]: true }),
      },
    });
  }

  private describe(value: unknown, depth: number): Json {
    const { recording, tool } = this.context;
    return recording.parts.capturer.describe(value, { part: 'output', tool }, depth);
  }

  private end(described: Described, more?: CallForm): void {
    const { call, form } = this.context;
    call.endAs(described, { ...form, ...more }, false);
  }
}
