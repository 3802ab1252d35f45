import { LogUnavailableError, maskTokens } from '#anchor';
import { quote } from '#tlog';
import { ClientError, isClientErrorCode, kindOf, type ClientFailure } from './errors.js';
import { exchange, ExchangeError, type Reply } from './exchange.js';
import { MalformedReply, readProblem, type Problem } from './replies.js';
import { Backoff } from './retry.js';

export const DEFAULT_TIMEOUT_MS = 30_000;
const DEFAULT_SILENCE_MS = 8000;
/** A log that is down says nothing of when it will be back, so it gets only a short second chance. */
const DOWN_TIMEOUT_MS = 2000;
const MAX_DETAIL_LENGTH = 400;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export interface ConnectionOptions {
  /** How long to keep trying while the log asks for patience, or witnesses have yet to cosign. Default 30 s. */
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
}

/** A log's URL in one spelling, with no trailing slash. Errors do not quote it: it may hold a password. */
export function normaliseLogUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw new ClientError(
      'invalid_url',
      "the log's URL must be like https://log.example or http://127.0.0.1:6962",
    );
  }
  if (url.username || url.password || url.search || url.hash) {
    throw new ClientError('invalid_url', "the log's URL must have no user name, password, query or fragment");
  }
  return url.origin + url.pathname.replace(/\/+$/, '');
}

/** Whether the same request may well succeed later. */
export function isPassing({ status, code }: Pick<Problem, 'status' | 'code'>): boolean {
  return (status === 429 || status >= 500) && code !== 'log_halted';
}

/** HTTP to one log: its URL, the token, retries, and failures put into words. It believes nothing. */
export class Connection {
  readonly url: string;
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
  readonly silenceMs: number;
  // Private at run time too, so that printing a client does not show it.
  readonly #token?: string;

  constructor(url: string, options: ConnectionOptions & { readonly token?: string } = {}) {
    this.url = normaliseLogUrl(url);
    this.timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.silenceMs = options.silenceMs ?? DEFAULT_SILENCE_MS;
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

  /** The log's final reply, of any status below 500 but 429 and redirects. */
  async send(request: LogRequest): Promise<Reply> {
    const whileBusy = new Backoff(this.timeoutMs, this.signal);
    let whileDown: Backoff | undefined;
    const pause = (retryAfterMs?: number): Promise<boolean> | boolean => {
      if (request.once) return false;
      if (retryAfterMs !== undefined) return whileBusy.pause(retryAfterMs);
      return (whileDown ??= new Backoff(Math.min(DOWN_TIMEOUT_MS, this.timeoutMs), this.signal)).pause();
    };
    for (;;) {
      let reply: Reply;
      try {
        reply = await this.attempt(request);
      } catch (error) {
        if (!(error instanceof ExchangeError)) throw error;
        if (error.code === 'too_large') throw this.unreadable(error.message);
        if (error.code === 'no_connection' && (await pause())) continue;
        throw new LogUnavailableError(
          'log_unreachable',
          `cannot reach the log at ${this.url}: ${error.message}; check the URL and that the log is running`,
        );
      }
      if (reply.location !== undefined) {
        const target = reply.location === '' ? '' : ` to ${quote(this.mask(reply.location))}`;
        throw this.unreadable(`it redirects${target}, and redirects are not followed`);
      }
      if (reply.status !== 429 && reply.status < 500) return reply;
      const problem = readProblem(reply);
      const retryAfterMs = reply.retryAfterMs ?? (reply.status === 429 ? 0 : undefined);
      if (!isPassing(problem) || !(await pause(retryAfterMs))) throw this.failure(problem);
    }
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

  /** A problem as an error. The log's word alone never makes evidence. */
  failure({ status, code, detail }: Problem): ClientFailure {
    const cause = detail
      ? this.mask(detail).slice(0, MAX_DETAIL_LENGTH).replace(/\.$/, '')
      : `HTTP ${status}`;
    if (status === 429 || status >= 500) {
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

  private attempt({ method = 'GET', path, query = {}, body }: LogRequest): Promise<Reply> {
    const url = new URL(`${this.url}/${path}`);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const headers = {
      // Within one machine, compressing a bundle costs more than all else that is done with it.
      ...(path.startsWith('tile/') && LOOPBACK.test(url.hostname) && { 'accept-encoding': 'identity' }),
      ...(body !== undefined && { 'content-type': 'application/json' }),
      ...(this.#token !== undefined && { authorization: `Bearer ${this.#token}` }),
    };
    const init = { method, headers, body: body && JSON.stringify(body), signal: this.signal };
    return exchange(url, init, this.silenceMs);
  }

  /** A log or a proxy may echo the request in its error. */
  private mask(text: string): string {
    const masked = maskTokens(text);
    return this.#token === undefined ? masked : masked.replaceAll(this.#token, '…');
  }
}
