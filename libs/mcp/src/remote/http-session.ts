import { setTimeout as sleep } from 'node:timers/promises';
import { memberOf } from '../messages.js';
import { deferred, waitAtMost } from '../waiting.js';
import { SESSION_HEADER, VERSION_HEADER, type Endpoint } from './endpoint.js';
import { EventStream, mayPass } from './event-stream.js';
import type { Exchanges } from './exchanges.js';
import { asHttpFailure, HttpFailure } from './failure.js';
import { headerValue } from './mirrored-headers.js';
import { Post } from './post.js';

export const INITIALIZED = 'notifications/initialized';
/** Servers drop what they would send on a stream that is not open yet. Some send its headers only with its first event. */
const STREAM_OPENING_MS = 1000;
/** Between attempts to listen, once quick ones have failed. */
const LISTEN_AGAIN_MS = 30_000;

interface SessionOptions {
  readonly endpoint: Endpoint;
  readonly exchanges: Exchanges;
  readonly warn: (message: string) => void;
}

/** A session of MCP up to 2025-11-25: from `initialize` to DELETE, with the stream on which the server speaks unasked. */
export class HttpSession {
  readonly #headers: Record<string, string> = {};
  readonly #ending = new AbortController();
  #isListening = false;

  constructor(
    private readonly introduction: Post,
    private readonly options: SessionOptions,
  ) {}

  /** Sends the `initialize` request. */
  async start(): Promise<void> {
    const { endpoint, exchanges } = this.options;
    await exchanges.send(this.introduction, {}, (response) => {
      const id = endpoint.sessionOf(response);
      if (id !== undefined) this.#headers[SESSION_HEADER] = id;
      return this.#headers;
    });
    const version = memberOf(this.introduction.answer?.result, 'protocolVersion');
    if (typeof version === 'string') this.#headers[VERSION_HEADER] = headerValue(version);
  }

  async send(post: Post): Promise<void> {
    await this.options.exchanges.send(post, this.#headers, () => this.#headers);
    if (this.#isListening || !post.messages.some(({ method }) => method === INITIALIZED)) return;
    this.#isListening = true;
    const tried = deferred();
    // It throws only the abort at the session's end.
    this.#listen(tried.resolve).catch(() => {});
    await waitAtMost(STREAM_OPENING_MS, tried.promise);
  }

  /** Whether a POST failed because the server has forgotten this session. */
  hasExpired({ facts }: HttpFailure): boolean {
    return facts.status === 404 && SESSION_HEADER in this.#headers;
  }

  /** Starts a session in this one's place, as the client did: a client on stdio knows no reason to do so itself. */
  async successor(): Promise<HttpSession> {
    const { exchanges } = this.options;
    const introduction = Post.own('initialize', this.introduction.first.params);
    const next = new HttpSession(introduction, this.options);
    try {
      exchanges.add(introduction);
      await next.start();
      if (next.#headers[VERSION_HEADER] !== this.#headers[VERSION_HEADER])
        throw new HttpFailure("did not agree to the client's version of MCP; start the client again");
      await next.send(Post.own(INITIALIZED));
    } catch (error) {
      const { message } = asHttpFailure(error);
      const failure = new HttpFailure(`ended its session; asked for a new one, it ${message}`, {
        isUntaken: true,
      });
      await exchanges.giveUp([...introduction.open], failure);
      throw failure;
    }
    this.#ending.abort();
    return next;
  }

  /** A server need not allow this, and one that cannot be reached ends the session by itself. */
  async end(signal: AbortSignal): Promise<void> {
    this.#ending.abort();
    if (SESSION_HEADER in this.#headers)
      await this.options.endpoint.delete(this.#headers, signal).catch(() => {});
  }

  async #listen(onTried: () => void): Promise<void> {
    const { endpoint, exchanges, warn } = this.options;
    const { signal } = this.#ending;
    const take = (message: Buffer): Promise<HttpFailure | undefined> => exchanges.take(message);
    for (let hasWarned = false; ; hasWarned = true) {
      const stream = new EventStream({ endpoint, headers: this.#headers, signal, take });
      const failure = (await stream.listen(onTried).catch(asHttpFailure))!;
      // 405 says that it has no such stream, and so does 404 from many. After a session's end, the next POST starts another.
      if (failure.facts.status === 404 || failure.facts.status === 405) return;
      if (!hasWarned) warn(`the server's notifications may be missed: asked for them, it ${failure.message}`);
      // A server that has forgotten its place in the stream can still give a new one.
      if (!mayPass(failure) && !stream.hasPosition) return;
      await sleep(mayPass(failure) ? LISTEN_AGAIN_MS : STREAM_OPENING_MS, undefined, { signal });
    }
  }
}
