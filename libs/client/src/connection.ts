import { LogUnavailableError, maskTokens } from '#anchor';
import { quote } from '#tlog';
import { ClientError, isClientErrorCode, kindOf, type ClientFailure } from './errors.js';
import {
  ExchangeError,
  exchangeWithRetries,
  isTransientStatus,
  type Reply,
  type Timeouts,
} from './exchange.js';
import { MalformedReply, readProblem, type Problem } from './replies.js';
import { isLoopback, normaliseLogUrl } from './url.js';

const DEFAULT_TIMEOUT_MS = 30_000;
const DEFAULT_SILENCE_MS = 8000;
/** A log that does not answer at all is most often a wrong URL, or was never started. */
const DEFAULT_NO_REPLY_TIMEOUT_MS = 2000;
const MAX_DETAIL_LENGTH = 400;

export interface ConnectionOptions {
  /**
   * How long to keep trying after a transient failure, or while witnesses have yet to cosign. Default: 30 s, but
   * 2 s for a log that does not answer at all.
   */
  readonly timeoutMs?: number;
  /** How long the log may leave a request without a byte in reply. Default 8 s. */
  readonly silenceMs?: number;
  /** Ends every call, which then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
}

export interface LogRequest {
  readonly method?: 'GET' | 'POST' | 'DELETE';
  /** Relative to the log's URL, with no leading slash. */
  readonly path: string;
  readonly query?: Record<string, string | number | undefined>;
  readonly body?: object;
  /** For a request whose repeat would do the thing twice. */
  readonly once?: boolean;
  /** A static file, which a CDN or an object store may serve from elsewhere. */
  readonly isFile?: boolean;
}

/** `defaultTimeoutMs` stands in for a `timeoutMs` that the user did not give. */
export interface ReaderOptions extends ConnectionOptions {
  readonly defaultTimeoutMs?: number;
}

/** Whether the same request may well succeed later. */
export function isTransient({ status, code }: Pick<Problem, 'status' | 'code'>): boolean {
  return isTransientStatus(status) && code !== 'log_halted';
}

/** HTTP to one log: its URL, the token, retries, and failures put into words. It verifies nothing. */
export class Connection {
  readonly url: string;
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
  readonly silenceMs: number;
  private readonly timeouts: Timeouts;
  // Private at run time too, so that printing a client does not show it.
  readonly #token?: string;

  constructor(url: string, options: ReaderOptions & { readonly token?: string } = {}) {
    this.url = normaliseLogUrl(url);
    this.timeoutMs = options.timeoutMs ?? options.defaultTimeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.silenceMs = options.silenceMs ?? DEFAULT_SILENCE_MS;
    const noReplyTimeoutMs = options.timeoutMs ?? DEFAULT_NO_REPLY_TIMEOUT_MS;
    this.timeouts = { timeoutMs: this.timeoutMs, noReplyTimeoutMs, silenceMs: this.silenceMs };
    this.signal = options.signal;
    this.#token = options.token?.trim();
    // Left to fetch, this refusal would quote the token.
    if (this.#token !== undefined && !/^[!-~]+$/.test(this.#token)) {
      throw new ClientError(
        'invalid_credential',
        'the token is empty, or holds spaces or other stray characters',
      );
    }
  }

  /** The log's final reply: one that is neither a redirect nor a transient failure. */
  async send(request: LogRequest): Promise<Reply> {
    const reply = await this.exchange(request).catch((error: unknown) => {
      if (!(error instanceof ExchangeError)) throw error;
      if (error.code === 'too_large') throw this.unreadable(error.message);
      const advice = error.code === 'bad_route' ? '' : '; check the URL and that the log is running';
      throw new LogUnavailableError(
        'log_unreachable',
        `cannot reach the log at ${this.url}: ${error.message}${advice}`,
      );
    });
    if (reply.location !== undefined) {
      // A signed URL's query is a credential.
      const target =
        reply.location === ''
          ? ''
          : ` to ${quote(this.mask(reply.location.replace(/\?.*|(?<=\/\/)[^/]*@/g, '')))}`;
      throw this.unreadable(`it redirects${target}, and that is not followed`);
    }
    if (isTransientStatus(reply.status)) throw this.failure(readProblem(reply));
    return reply;
  }

  /** Reads a reply that should be a success. `read` throws `MalformedReply` for one of the wrong shape. */
  read<Value>(reply: Reply, read: (text: string) => Value): Value {
    if (reply.status >= 400) throw this.failure(readProblem(reply));
    return this.parse(() => read(reply.text));
  }

  parse<Value>(read: () => Value): Value {
    try {
      return read();
    } catch (error) {
      throw error instanceof MalformedReply ? this.unreadable(error.message) : error;
    }
  }

  /** A problem as an error. What the log says without proof is never evidence. */
  failure({ status, code, detail }: Problem): ClientFailure {
    const cause = detail
      ? this.mask(detail).slice(0, MAX_DETAIL_LENGTH).replace(/\.$/, '')
      : `HTTP ${status}`;
    if (isTransientStatus(status)) {
      return new LogUnavailableError(
        'log_unreachable',
        `the log at ${this.url} cannot serve the request now (${cause}); try again later`,
      );
    }
    if (code !== undefined && isClientErrorCode(code) && kindOf(code) === 'request') {
      return new ClientError(code, `the log at ${this.url} refused the request: ${cause}`);
    }
    return this.unreadable(`it answered ${detail ? `HTTP ${status}, ` : ''}${cause}`);
  }

  unreadable(cause: string): LogUnavailableError {
    return new LogUnavailableError(
      'log_unreadable',
      `${this.url} does not answer as a Holdfast log does: ${cause}; check the URL`,
    );
  }

  private exchange({ method = 'GET', path, query = {}, body, once, isFile }: LogRequest): Promise<Reply> {
    const url = new URL(`${this.url}/${path}`);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const headers = {
      // Within one machine gzip only costs: 1.5 ms to pack and unpack an entry bundle, where hashing it takes 0.6 ms.
      ...(path.startsWith('tile/') && isLoopback(url) && { 'accept-encoding': 'identity' }),
      ...(body !== undefined && { 'content-type': 'application/json' }),
      ...(this.#token !== undefined && { authorization: `Bearer ${this.#token}` }),
    };
    // An object store gives its files no lifetime, so a proxy's cache guesses one.
    const cache = path === 'checkpoint' ? 'no-cache' : 'default';
    const init = { method, headers, body: body && JSON.stringify(body), cache, signal: this.signal } as const;
    return exchangeWithRetries(url, init, {
      ...this.timeouts,
      ...(once && { timeoutMs: 0 }),
      followsRedirects: isFile,
      isFinal: (reply) => !isTransient(readProblem(reply)),
    });
  }

  /** A log or a proxy may echo the request in its error. */
  private mask(text: string): string {
    const masked = maskTokens(text);
    return this.#token === undefined ? masked : masked.replaceAll(this.#token, '…');
  }
}
