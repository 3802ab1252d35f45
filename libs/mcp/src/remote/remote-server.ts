import { Writable } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import { isLoopback } from '#client';
import { credentialsInUrl, type Capturer } from '#recorder';
import { Semaphore } from '#service/semaphore';
import { isModern } from '../generations.js';
import { MAX_LINE_BYTES } from '../lines.js';
import { CALL, CANCELLED, formatLine, memberOf, readClientLine } from '../messages.js';
import type { Receiver, Server } from '../server.js';
import { deferred, waitAtMost } from '../waiting.js';
import { publicUrl, type RemoteAddress } from './address.js';
import { trimmed } from './bodies.js';
import { Endpoint } from './endpoint.js';
import { Exchanges } from './exchanges.js';
import { asHttpFailure, HttpFailure } from './failure.js';
import { HttpSession, INITIALIZED } from './http-session.js';
import { MirroredHeaders } from './mirrored-headers.js';
import { Post } from './post.js';

/** Each takes a connection. Further requests wait for their turn. */
const MAX_OPEN_REQUESTS = 256;
/** What a message counts for at least in the backlog, which so holds at most 4,096. */
const MIN_WEIGHT = 16 * 1024;
/** How long a notification that the server is slow to accept holds back what follows it. */
const NOTIFICATION_MS = 5000;
/** For the last notifications, and again for the DELETE. */
const STOP_STEP_MS = 1500;
const HEADER_MISMATCH = -32020;
const MAX_TOOL_PAGES = 1000;

interface RemoteOptions {
  /** Has the address's secrets. */
  readonly capturer: Capturer;
  readonly warn: (message: string) => void;
  /** A client keeps warnings in its logs, so they must not quote what the server said of a call. */
  readonly hide?: boolean;
  /** How long a failure that may pass is tried again. */
  readonly retryMs?: number;
}

/** A server that speaks Streamable HTTP, as if it were one on stdio. It is asked nothing until the client speaks. */
export class RemoteServer implements Server {
  readonly input = new Writable({ write: (line: Buffer, _, done) => this.#write(line, done) });
  readonly stderr = null;
  readonly url: string;
  readonly #ended = deferred<string | undefined>();
  readonly exited = this.#ended.promise;
  failure?: string;
  readonly #endpoint: Endpoint;
  readonly #mirrored: MirroredHeaders;
  readonly #exchanges: Exchanges;
  readonly #slots = new Semaphore(MAX_OPEN_REQUESTS);
  /** The client's posts that are not through yet. */
  readonly #posts = new Map<Post, Promise<void>>();
  #backlog = 0;
  #onRoom?: () => void;
  /** Resolves when the next message may go. Separate connections keep no order by themselves. */
  #turn = Promise.resolve();
  #session?: HttpSession;
  #renewal?: Promise<void>;
  #receiver!: Receiver;
  #delivered = Promise.resolve();
  #hasAnswered = false;
  #hasEnded = false;
  #error?: unknown;

  constructor(
    address: RemoteAddress,
    private readonly options: RemoteOptions,
  ) {
    const { capturer, warn, retryMs, hide } = options;
    this.url = publicUrl(address.url);
    const endpoint = (this.#endpoint = new Endpoint(address, capturer, retryMs));
    const mirrored = (this.#mirrored = new MirroredHeaders((tool, fault) =>
      warn(`left the tool ${endpoint.quote(tool)} out of the server's list, because ${fault}`),
    ));
    this.#exchanges = new Exchanges({
      endpoint,
      mirrored,
      warn,
      hide,
      deliver: (give) => this.#deliver(give),
    });
    const { href } = address.url;
    const hasCredentials =
      address.secrets.length > 0 || credentialsInUrl(href).length > 0 || capturer.name(href) !== href;
    if (address.url.protocol === 'http:' && !isLoopback(address.url) && hasCredentials)
      warn(`${this.url} is plain HTTP, so the network can read its credentials; use https if you can`);
  }

  async passTo(receiver: Receiver): Promise<void> {
    this.#receiver = receiver;
    await this.exited;
    await this.#delivered;
    if (this.#error !== undefined) throw this.#error;
  }

  /** The session must outlive the answers that are still to come. */
  endInput(): void {}

  async stop(hurry: Promise<unknown>): Promise<void> {
    this.#end();
    await waitAtMost(STOP_STEP_MS, Promise.all(this.#posts.values()), hurry);
    for (const post of this.#posts.keys()) post.stopping.abort();
    await this.#session?.end(AbortSignal.timeout(STOP_STEP_MS));
  }

  #write(line: Buffer, done: () => void): void {
    if (this.#hasEnded || line.length === 0) return done();
    const post = new Post(trimmed(line), readClientLine(line, this.#endpoint.quote).messages);
    const weight = Math.max(line.length, MIN_WEIGHT);
    this.#exchanges.add(post);
    this.#backlog += weight;
    const through = this.#schedule(post)
      .catch((error: unknown) => this.#crash(error))
      .then(() => {
        this.#posts.delete(post);
        this.#backlog -= weight;
        this.#offerRoom();
      });
    this.#posts.set(post, through);
    this.#onRoom = done;
    this.#offerRoom();
  }

  /** One post alone never fills the backlog, so that the client can still cancel it or answer the server. */
  #offerRoom(): void {
    const done = this.#onRoom;
    if (this.#backlog > MAX_LINE_BYTES && this.#posts.size > 1) return;
    this.#onRoom = undefined;
    done?.();
  }

  #schedule(post: Post): Promise<void> {
    const { method } = post.first;
    const send = (): Promise<void> => this.#send(post).catch((error: unknown) => this.#fail(post, error));
    const { serverRequests } = this.#exchanges;
    const responses = post.messages.filter((message) => message.method === undefined);
    const wanted = responses.filter((response) => serverRequests.takeResponse(response));
    // The server may be waiting for a response before it answers anything.
    if (responses.length === post.messages.length) return wanted.length > 0 ? send() : Promise.resolve();
    for (const message of post.messages) if (message.method === CANCELLED) this.#cancel(message.params);
    const needsSlot = post.hasRequests && method !== 'ping';
    const sent = this.#turn.then(() => (needsSlot ? this.#slots.run(send) : send()));
    const over = sent.catch(() => {});
    if (method === 'initialize' || method === INITIALIZED) this.#turn = over;
    else if (!post.hasRequests) this.#turn = this.#turn.then(() => waitAtMost(NOTIFICATION_MS, over));
    return sent;
  }

  /** Under 2026-07-28, to close a request's connection is to cancel it. Before, that only frees the connection. */
  #cancel(params: unknown): void {
    const request = this.#exchanges.find(memberOf(params, 'requestId'));
    if (request) void this.#exchanges.giveUp([request], new HttpFailure('was told to cancel it'));
  }

  async #send(post: Post): Promise<void> {
    const { method, params } = post.first;
    if (method === 'initialize') await this.#initialize(post);
    else if (this.#session && !isModern(params)) await this.#sendInSession(post);
    else if (method !== CANCELLED) await this.#sendAlone(post);
    this.#hasAnswered ||= post.answer !== undefined;
  }

  async #initialize(post: Post): Promise<void> {
    const [endpoint, exchanges] = [this.#endpoint, this.#exchanges];
    void this.#session?.end(AbortSignal.timeout(STOP_STEP_MS));
    this.#session = new HttpSession(post, { endpoint, exchanges, warn: this.options.warn });
    try {
      await this.#session.start();
    } catch (error) {
      const { status = 0 } = asHttpFailure(error).facts;
      if (![400, 404, 405].includes(status) || !(await endpoint.hasOldTransport())) throw error;
      throw new HttpFailure(
        'speaks the old HTTP+SSE transport at this URL; give its Streamable HTTP URL, which often ends in /mcp, ' +
          'or record a bridge from stdio to SSE as the server command',
      );
    }
  }

  async #sendInSession(post: Post): Promise<void> {
    // A response may be what the new session's handshake waits for.
    if (post.hasRequests) await this.#renewal?.catch(() => {});
    const session = this.#session!;
    try {
      await session.send(post);
    } catch (error) {
      // Anything but a request meant something only to the session that has ended.
      if (!session.hasExpired(asHttpFailure(error)) || !post.hasRequests) throw error;
      if (this.#session === session) await (this.#renewal ??= this.#renew(session));
      await this.#session!.send(post);
    }
  }

  async #renew(expired: HttpSession): Promise<void> {
    for (const message of this.#exchanges.serverRequests.withdraw())
      void this.#deliver((receiver) => receiver.fromServer(Buffer.from(formatLine(message))));
    try {
      this.#session = await expired.successor();
      this.options.warn(
        'the server ended its session, so a new one was started; what it kept for the old one is gone',
      );
    } finally {
      this.#renewal = undefined;
    }
  }

  /** With no session. A call that is refused for its headers has not run, and the tool's schema says which it needs. */
  async #sendAlone(post: Post): Promise<void> {
    const headers = this.#mirrored.of(post.first);
    try {
      await this.#exchanges.send(post, headers);
    } catch (error) {
      const code = memberOf(this.#exchanges.errorIn(asHttpFailure(error), post), 'code');
      if (post.first.method !== CALL || code !== HEADER_MISMATCH) throw error;
      await this.#listTools(post);
      const corrected = this.#mirrored.of(post.first);
      if (isDeepStrictEqual(corrected, headers)) throw error;
      await this.#exchanges.send(post, corrected);
    }
  }

  /** Only for the schemas, which are read as the answers come. */
  async #listTools(call: Post): Promise<void> {
    const { progressToken: _, ..._meta } = memberOf(call.first.params, '_meta') as Record<string, unknown>;
    let cursor: unknown;
    for (let page = 0; page < MAX_TOOL_PAGES && !call.stopping.signal.aborted; page++) {
      const list = Post.own('tools/list', { _meta, cursor });
      this.#exchanges.add(list);
      await this.#exchanges
        .send(list, this.#mirrored.of(list.first))
        .catch((error: unknown) => this.#exchanges.giveUp([...list.open], asHttpFailure(error)));
      cursor = memberOf(list.answer?.result, 'nextCursor');
      if (typeof cursor !== 'string') return;
    }
  }

  async #fail(post: Post, error: unknown): Promise<void> {
    if (post.stopping.signal.aborted) return;
    const failure = asHttpFailure(error);
    const { method, params } = post.first;
    const isExpired = !isModern(params) && this.#session?.hasExpired(failure);
    if (!isExpired && this.#exchanges.errorIn(failure, post) !== undefined) {
      this.#hasAnswered = true;
      await this.#exchanges.take(failure.facts.body!);
      // The rest of a batch.
      return this.#exchanges.giveUp([...post.open], failure);
    }
    // An older server refuses the probe, and the client then tries `initialize`.
    const isProbe = method === 'server/discover';
    const isFirst = isModern(params) && !isProbe && !this.#hasAnswered && failure.facts.isUntaken;
    const { status } = failure.facts;
    const isQuotable = !this.options.hide || method === 'initialize' || status === undefined;
    const cause = isQuotable ? failure.message : `answered HTTP ${status}`;
    if (method === 'initialize' || isFirst) {
      // The others get the same cause: it is why they will not be answered either.
      const told = [...this.#posts.keys()].map((other) =>
        this.#exchanges.giveUp([...other.open], other === post ? failure : new HttpFailure(failure.message)),
      );
      this.#end(cause);
      await Promise.all(told);
      return;
    }
    const what = typeof method === 'string' ? this.#endpoint.quote(method) : 'a response';
    if (!(isProbe && status === 400)) this.options.warn(`${what} failed: the server ${cause}`);
    await this.#exchanges.giveUp([...post.open], failure);
  }

  #deliver(give: (receiver: Receiver) => Promise<void>): Promise<void> {
    if (this.#hasEnded) return this.#delivered;
    return (this.#delivered = this.#delivered
      .then(() => give(this.#receiver))
      .catch((error: unknown) => this.#crash(error)));
  }

  #crash(error: unknown): void {
    this.#error ??= error;
    this.#end();
  }

  /** No request goes out after this, since the record will say that it got no answer. */
  #end(failure?: string): void {
    this.#hasEnded = true;
    this.failure ??= failure;
    for (const post of this.#posts.keys()) if (post.hasRequests) post.stopping.abort();
    this.#ended.resolve(failure);
  }
}
