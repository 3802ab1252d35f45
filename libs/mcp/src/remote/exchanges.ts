import { isModern } from '../generations.js';
import { CALL, formatLine, isRequestId, readServerLine, type Message, type RequestId } from '../messages.js';
import { OpenRequests } from '../open-requests.js';
import type { Receiver } from '../server.js';
import { waitAtMost } from '../waiting.js';
import { asLine, discardBody, JSON_TYPE, mediaType, readBody, STREAM_TYPE } from './bodies.js';
import type { Endpoint, HeaderValues } from './endpoint.js';
import { EventStream } from './event-stream.js';
import { HttpFailure } from './failure.js';
import type { MirroredHeaders } from './mirrored-headers.js';
import type { Post, PostedRequest } from './post.js';
import { ServerRequests } from './server-requests.js';

/** For a stream to end after its answer, which leaves its connection fit for another request. */
const LINGER_MS = 1000;

interface ExchangesOptions {
  readonly endpoint: Endpoint;
  readonly mirrored: MirroredHeaders;
  /** Hands something to the receiver, after all that came before. */
  readonly deliver: (give: (receiver: Receiver) => Promise<void>) => Promise<void>;
  readonly warn: (message: string) => void;
  readonly hide?: boolean;
}

/** Posts messages and reads the replies. The receiver hears of each request's end once: its answer, or that there is none. */
export class Exchanges {
  readonly serverRequests = new ServerRequests();
  readonly #requests = new OpenRequests<PostedRequest>();
  /** The ids of this session's requests that were given up, though the server may be at work on them. */
  #unsettled = new OpenRequests();

  constructor(private readonly options: ExchangesOptions) {}

  /** The client's request with this id, if it is open. */
  find(id: unknown): PostedRequest | undefined {
    return isRequestId(id) ? this.#requests.get(id) : undefined;
  }

  /** From now on its requests can be answered or given up. */
  add(post: Post): void {
    for (const request of post.open) this.#requests.add(request);
  }

  /**
   * Resolves when the server has accepted it and answered its requests. `resumption` is shown the reply before it
   * is read, and gives the headers with which a stream may be resumed.
   */
  async send(
    post: Post,
    headers: HeaderValues,
    resumption?: (response: Response) => HeaderValues,
  ): Promise<void> {
    const { signal } = post.stopping;
    signal.throwIfAborted();
    if (post.first.method === 'initialize') this.#unsettled = new OpenRequests();
    // Within a session, a server sends an answer to the latest request that has its id.
    if (resumption && [...post.open].some(({ id }) => this.#unsettled.answeredBy(id)))
      throw new HttpFailure('may still answer an earlier request with this id, so use a new one', {
        isUntaken: true,
      });
    post.isSent = true;
    const response = await this.options.endpoint.post(post.body, headers, post.isRepeatable, signal);
    if (!post.hasRequests) return discardBody(response);
    const reading = this.#read(post, response, resumption?.(response));
    await Promise.race([reading, post.settled.promise]);
    void waitAtMost(LINGER_MS, reading).then(
      () => post.stopping.abort(),
      () => {},
    );
  }

  /** Takes one message or batch of the server's, from any stream. Gives the failure if it is withheld and answers nothing. */
  async take(json: Buffer): Promise<HttpFailure | undefined> {
    const { endpoint, mirrored, deliver, warn, hide } = this.options;
    let line = asLine(json);
    const { messages, batch, fault } = readServerLine(line, endpoint.quote, hide);
    if (fault !== undefined) {
      const cause = `sent a message that is withheld, because ${fault}`;
      const requests = messages.flatMap((message) => this.#answeredBy(message) ?? []);
      warn(`the server ${cause}`);
      const failure = new HttpFailure(cause);
      await this.giveUp(requests, failure);
      return requests.length === 0 ? failure : undefined;
    }
    const answered: Post[] = [];
    const passing = messages.filter((message) => {
      if (message.method !== undefined) {
        this.serverRequests.note(message);
        return true;
      }
      // An answer that is late or repeated would pass the proxy unrecorded.
      const request = this.#answeredBy(message);
      if (request === undefined) return this.#reportStray(message);
      this.#close(request);
      answered.push(Object.assign(request.post, { answer: message }));
      if (request.method === 'tools/list' && isModern(request.params) && !batch)
        line = mirrored.learn(message, line);
      return !request.post.isOwn;
    });
    if (passing.length > 0) {
      const passed = passing.length === messages.length ? line : Buffer.from(formatLine(passing));
      await deliver((receiver) => receiver.fromServer(passed));
    }
    answered.forEach(settle);
    return undefined;
  }

  /** The JSON-RPC error with which a failure's body answers the post, if it does. */
  errorIn({ facts: { status, body } }: HttpFailure, post: Post): unknown {
    // MCP gives its own errors these two statuses. Any other may be a gateway's.
    if (body === undefined || (status !== 400 && status !== 404)) return undefined;
    const { messages, batch, fault } = readServerLine(asLine(body), this.options.endpoint.quote);
    if (fault !== undefined || batch || this.#answeredBy(messages[0]!)?.post !== post) return undefined;
    return messages[0]!.error ?? undefined;
  }

  /** Tells the receiver that these will get no answer, and stops reading for them. */
  async giveUp(requests: readonly PostedRequest[], { message, facts }: HttpFailure): Promise<void> {
    const told: [RequestId, string][] = [];
    for (const request of requests) {
      const { id, method, post } = request;
      this.#close(request);
      if (post.open.size === 0) post.stopping.abort();
      const isUntaken = facts.isUntaken || !post.isSent;
      if (!isUntaken && !isModern(request.params)) this.#unsettled.add({ id, method, params: {} });
      const fate = isUntaken ? 'the call was not taken' : 'the tool may have run';
      if (!post.isOwn) told.push([id, `the server ${message}${method === CALL ? `; ${fate}` : ''}`]);
    }
    await Promise.all(
      told.map(([id, cause]) => this.options.deliver((receiver) => receiver.unanswered(id, cause))),
    );
    for (const { post } of requests) settle(post);
  }

  async #read(post: Post, response: Response, headers: HeaderValues | undefined): Promise<void> {
    const { endpoint } = this.options;
    const isDone = (): boolean => post.open.size === 0;
    const type = mediaType(response);
    if (type === STREAM_TYPE) {
      const take = (message: Buffer): Promise<HttpFailure | undefined> => this.take(message);
      return new EventStream({ endpoint, headers, signal: post.stopping.signal, take }).readReply(
        response,
        isDone,
      );
    }
    if (type !== JSON_TYPE && type !== '') {
      discardBody(response);
      const what = `answered HTTP ${response.status} with ${endpoint.quote(type)}, which is not MCP`;
      throw new HttpFailure(`${what}; check the URL`);
    }
    const body = await readBody(response);
    if (body.length > 0) await this.take(body);
    if (!isDone()) throw new HttpFailure(`answered HTTP ${response.status}, but not the request`);
  }

  #answeredBy({ id, method }: Message): PostedRequest | undefined {
    const request = method === undefined && isRequestId(id) ? this.#requests.answeredBy(id) : undefined;
    return request?.post.isSent ? request : undefined;
  }

  #close(request: PostedRequest): void {
    this.#requests.delete(request);
    request.post.open.delete(request);
  }

  #reportStray({ error }: Message): false {
    const { endpoint, warn, hide } = this.options;
    const reason = (error as Message | null | undefined)?.message;
    warn(
      `the server sent an answer to no open request${typeof reason === 'string' && !hide ? `: ${endpoint.quote(reason)}` : ''}`,
    );
    return false;
  }
}

function settle(post: Post): void {
  if (post.open.size === 0) post.settled.resolve();
}
