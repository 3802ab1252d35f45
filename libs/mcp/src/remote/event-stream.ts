import { setTimeout as sleep } from 'node:timers/promises';
import { Backoff } from '#client';
import { readEvents, type StreamPosition } from './bodies.js';
import type { Endpoint, HeaderValues } from './endpoint.js';
import { asHttpFailure, HttpFailure } from './failure.js';

/** The most that a server's `retry` field is granted. */
const MAX_RETRY_MS = 3_600_000;
/** A connection that lasted so long was working, though it brought nothing. */
const WORKING_MS = 1000;

interface StreamOptions {
  readonly endpoint: Endpoint;
  /** Those of its session. Without them it cannot be resumed. */
  readonly headers?: HeaderValues;
  readonly signal: AbortSignal;
  /** Gives the failure if the message cannot be read. */
  readonly take: (message: Buffer) => Promise<HttpFailure | undefined>;
}

/** One stream of a server's messages, over as many connections as it takes. */
export class EventStream {
  readonly #position: StreamPosition = {};
  /** Set while the last message was unreadable. If a reply ends so, that was its answer, and no other will come. */
  #unreadable?: HttpFailure;

  constructor(private readonly options: StreamOptions) {}

  get hasPosition(): boolean {
    return this.#position.lastEventId !== undefined;
  }

  /** Reads the reply to a POST until `isDone`. It is resumed by a GET, so the request is never sent again. */
  async readReply(response: Response, isDone: () => boolean): Promise<void> {
    const failure = await this.#read(response).catch(asHttpFailure);
    if (isDone()) return;
    const ended = failure ?? new HttpFailure('ended its reply without an answer', { isTransient: true });
    const canResume = (): boolean =>
      this.options.headers !== undefined && this.hasPosition && !this.#unreadable;
    if (!ended.facts.isTransient || !canResume()) throw this.#unreadable ?? ended;
    try {
      await this.#reconnect(() => isDone() || !canResume());
    } catch (error) {
      // With none of its facts: what a GET is told says nothing of whether the POST was taken.
      throw new HttpFailure(`${ended.message}; asked for the rest, it ${asHttpFailure(error).message}`);
    }
    if (!isDone()) throw this.#unreadable ?? ended;
  }

  /** Reads the stream that belongs to no request, until it fails for good. */
  async listen(onTried: () => void): Promise<void> {
    const failure = await this.#connect()
      .finally(onTried)
      .then((response) => this.#read(response))
      .catch(asHttpFailure);
    if (failure && !mayPass(failure)) throw failure;
    await this.#reconnect(() => false);
  }

  async #reconnect(isDone: () => boolean): Promise<void> {
    const { endpoint, signal } = this.options;
    const position = this.#position;
    let backoff: Backoff | undefined;
    let failure: HttpFailure | undefined;
    while (!isDone()) {
      await sleep(Math.min(position.retryMs ?? 0, MAX_RETRY_MS), undefined, { signal });
      backoff ??= new Backoff(endpoint.retryMs, signal);
      if (!(await backoff.pause(failure?.facts.retryAfterMs)))
        throw failure ?? new HttpFailure('sent nothing more', { isTransient: true });
      try {
        const response = await this.#connect();
        const [openedAt, before] = [performance.now(), position.lastEventId];
        failure = await this.#read(response).catch(asHttpFailure);
        // A server that gives `retry` wants to be polled, for however long its tool runs.
        const isPolled = failure === undefined && position.retryMs !== undefined;
        if (isPolled || position.lastEventId !== before || performance.now() - openedAt > WORKING_MS)
          backoff = undefined;
      } catch (error) {
        failure = asHttpFailure(error);
      }
      if (failure && !mayPass(failure)) throw failure;
    }
  }

  #connect(): Promise<Response> {
    const { endpoint, headers, signal } = this.options;
    const { lastEventId } = this.#position;
    return endpoint.openStream({ ...headers, ...(lastEventId && { 'last-event-id': lastEventId }) }, signal);
  }

  async #read(response: Response): Promise<undefined> {
    // An event with no data only gives its id.
    for await (const { type, data } of readEvents(response, this.#position))
      if (type === 'message' && data.some((byte) => byte > 0x20))
        this.#unreadable = await this.options.take(data);
    return undefined;
  }
}

/** 409: the server has not yet noticed that the last connection is gone. */
export function mayPass({ facts }: HttpFailure): boolean {
  return facts.isTransient === true || facts.status === 409;
}
