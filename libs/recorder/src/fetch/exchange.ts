import { setImmediate } from 'node:timers';
import { ToolError } from '../errors.js';
import type { PieceFilter } from '../values/secrets.js';
import type { OutgoingRequest } from './request.js';
import { ReplyBody, responseOf } from './response.js';
import { bytesOf } from './stored-body.js';
import { BodyParts, headOf, type ReplyPart } from './stored-reply.js';

/** Records `send` as a call. Gives its parts, each once it is journalled; on replay, the recorded ones. */
export type RecordCall = (args: object, send: () => AsyncGenerator<ReplyPart>) => AsyncIterable<ReplyPart>;

/**
 * One request and its reply. Live, the agent gets the real head, bytes and error, which the record has only without
 * their secrets. On replay it gets what the record has.
 */
export class Exchange {
  readonly response: Promise<Response>;
  /** The call is on record, or was refused. Never rejects. */
  readonly ended: Promise<void>;
  readonly #body: ReplyBody;
  #resolve!: (response: Response) => void;
  #reject!: (error: unknown) => void;
  #isSent = false;
  #isAnswered = false;
  #isCancelled = false;
  #isWhole = false;
  #source: ReadableStreamDefaultReader<Uint8Array> | undefined;
  /** Given out only when the call has ended, as a body's end would be. */
  #bodiless: Response | undefined;
  #failure: { recorded: unknown; real: unknown } | undefined;

  constructor(
    private readonly request: OutgoingRequest,
    private readonly network: typeof fetch,
    private readonly secrets: PieceFilter,
    record: RecordCall,
  ) {
    this.response = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    this.#body = new ReplyBody(request.signal, (reason) => {
      this.#cancel(reason);
      return this.ended;
    });
    this.ended = this.#follow(record);
  }

  /** Closes the connection if the agent has the response and is not reading it. */
  endIfUnread(error: Error): void {
    if (!this.#isAnswered || !this.#isSent || this.#body.stream.locked) return;
    this.#body.end({ error });
    this.#cancel(error);
  }

  /** For a reply that outlasts its run: there is nothing more to record, so it comes only as it is read. */
  stopReadingAhead(): void {
    this.#body.stopReadingAhead();
  }

  async #follow(record: RecordCall): Promise<void> {
    const { signal } = this.request;
    // The call may be waiting for a mark or an approval. Once it is sent, `fetch` itself obeys the signal.
    const abort = (): void => {
      setImmediate(() => this.#isSent || this.#reject(signal!.reason));
    };
    try {
      signal?.addEventListener('abort', abort);
      const args = this.request.record();
      // With no await if the arguments are at hand, so that calls are numbered in the order of the requests.
      const recorded = record(args instanceof Promise ? await args : args, this.#send.bind(this));
      if (signal?.aborted) abort();
      for await (const part of recorded) if (!this.#isSent) this.#replay(part);
      if (!this.#isSent && !this.#isWhole) this.#body.end({ error: notRecorded() });
      this.#body.end();
      if (this.#bodiless) this.#resolve(this.#bodiless);
      else if (!this.#isAnswered) throw notAReply();
    } catch (thrown) {
      const error = this.#failure && thrown === this.#failure.recorded ? this.#failure.real : thrown;
      this.#reject(error);
      this.#body.end({ error });
      this.#cancel(error);
    } finally {
      signal?.removeEventListener('abort', abort);
    }
  }

  /** What follows a `yield` runs once that part is in the journal. */
  async *#send(): AsyncGenerator<ReplyPart> {
    this.#isSent = true;
    try {
      const response = await this.request.sendBy(this.network);
      this.#source = response.body ? readerOf(response.body) : undefined;
      yield headOf(response, this.request.credentials);
      if (this.#source) {
        this.#answer(responseOf(response, this.#body.stream));
        yield* this.#receive(this.#source);
      } else {
        this.#bodiless = response;
      }
    } catch (real) {
      this.#failure = { real, recorded: this.request.credentials.fromError(real) };
      throw this.#failure.recorded;
    }
  }

  async *#receive(source: ReadableStreamDefaultReader<Uint8Array>): AsyncGenerator<ReplyPart> {
    const parts = new BodyParts(this.request.credentials.fromBody(this.secrets));
    for (let read = await source.read(); !read.done; read = await source.read()) {
      yield* parts.add(read.value);
      this.#body.push(read.value);
      await this.#body.room();
    }
    const isCancelled = this.#isCancelled;
    yield* parts.end();
    if (isCancelled) yield { cancelled: true };
  }

  #replay(part: ReplyPart): void {
    if (!this.#isAnswered && !this.#bodiless) {
      if (typeof part?.status !== 'number') throw notAReply();
      const head = {
        status: part.status,
        statusText: part.statusText ?? '',
        headers: new Headers(part.headers),
        url: part.url ?? this.request.href.split('#')[0]!,
        redirected: part.url !== undefined,
        type: 'basic' as const,
      };
      if (part.body === null) this.#bodiless = responseOf(head, null);
      else this.#answer(responseOf(head, this.#body.stream));
    }
    if (part.body) this.#body.push(bytesOf(part.body));
    if (part.whole) this.#isWhole = !part.omitted;
  }

  #answer(response: Response): void {
    this.#isAnswered = true;
    this.#resolve(response);
  }

  #cancel(reason: unknown): void {
    this.#isCancelled = true;
    // It rejects if the body has already failed, which the agent hears of by reading.
    this.#source?.cancel(reason).catch(() => {});
  }
}

const notRecorded = (): ToolError =>
  new ToolError(
    'tool_error',
    "the reply's body was too large to be recorded whole, so it cannot be replayed",
  );

const notAReply = (): ToolError =>
  new ToolError(
    'tool_error',
    'the recorded output of this call is not an HTTP reply, so `fetch` cannot replay it',
  );

/** A `fetch` that has replaced the global one may give a Node stream. */
function readerOf(body: ReadableStream<Uint8Array>): ReadableStreamDefaultReader<Uint8Array> {
  return ('getReader' in body ? body : new Response(body).body!).getReader();
}
