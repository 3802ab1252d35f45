import { Backoff, ExchangeError, isTransientStatus, openExchange, parseRetryAfter } from '#client';
import type { Capturer } from '#recorder';
import { quote } from '#tlog';
import { memberOf } from '../messages.js';
import { publicUrl, type RemoteAddress } from './address.js';
import { discardBody, JSON_TYPE, mediaType, readBody, readEvents, STREAM_TYPE } from './bodies.js';
import { asHttpFailure, HttpFailure } from './failure.js';

export const SESSION_HEADER = 'mcp-session-id';
export const VERSION_HEADER = 'mcp-protocol-version';

/** How long a failure that may pass is tried again. */
const RETRY_MS = 15_000;
/** The same for a server that has never replied, which is more likely a mistyped URL. */
const FIRST_CONTACT_MS = 2000;
/** For what is read only to word a failure. */
const EXPLANATION_MS = 2000;
const MAX_EXPLANATION_BYTES = 64 * 1024;
const MAX_REDIRECTS = 5;
/**
 * These are given before a request is acted on. Any other may come from a gateway, after the tool has run.
 * After a 421, fetch itself sends the request once more, as HTTP allows.
 */
const UNTAKEN_STATUSES = [307, 308, 401, 404, 405, 415, 421];

export type HeaderValues = Readonly<Record<string, string>>;

/** The one URL of a remote server. Each method gives a reply that says success, or throws an HttpFailure. */
export class Endpoint {
  readonly #sessionIds = new Set<string>();
  #hasReplied = false;

  constructor(
    private readonly address: RemoteAddress,
    private readonly capturer: Capturer,
    readonly retryMs = RETRY_MS,
  ) {}

  /** Puts the server's text into a message. Secrets go first, since a quotation may end in the middle of one. */
  readonly quote = (text: string): string => quote(this.#withoutSecrets(text));

  /** The session that a reply starts. Whoever has its id can act in it, so no message quotes that. */
  sessionOf({ headers }: Response): string | undefined {
    const id = headers.get(SESSION_HEADER) || undefined;
    if (id !== undefined) this.#sessionIds.add(id);
    return id;
  }

  /** Unless `isRepeatable`, it is sent again only where the server cannot have acted on it. */
  async post(body: Buffer, own: HeaderValues, isRepeatable: boolean, signal: AbortSignal): Promise<Response> {
    const headers = { ...own, accept: `${JSON_TYPE}, ${STREAM_TYPE}`, 'content-type': JSON_TYPE };
    const backoff = new Backoff(this.retryMs, signal);
    for (const start = performance.now(); ;) {
      try {
        return await this.#send('POST', headers, signal, body);
      } catch (error) {
        const { isTransient, isUntaken, retryAfterMs } = asHttpFailure(error).facts;
        const isWorthIt = this.#hasReplied || performance.now() - start < FIRST_CONTACT_MS;
        if (!(isTransient && (isUntaken || isRepeatable) && isWorthIt && (await backoff.pause(retryAfterMs))))
          throw error;
      }
    }
  }

  async openStream(headers: HeaderValues, signal: AbortSignal): Promise<Response> {
    const response = await this.#send('GET', { ...headers, accept: STREAM_TYPE }, signal);
    if (mediaType(response) === STREAM_TYPE) return response;
    discardBody(response);
    throw new HttpFailure('answered a GET with no event stream');
  }

  async delete(headers: HeaderValues, signal: AbortSignal): Promise<void> {
    discardBody(await this.#send('DELETE', headers, signal));
  }

  /** Whether it speaks HTTP+SSE, whose stream starts by naming another URL to post to. */
  async hasOldTransport(): Promise<boolean> {
    try {
      const stream = await this.openStream({}, AbortSignal.timeout(EXPLANATION_MS));
      for await (const { type } of readEvents(stream, {}, EXPLANATION_MS)) return type === 'endpoint';
    } catch {
      // Then it does not.
    }
    return false;
  }

  async #send(method: string, own: HeaderValues, signal: AbortSignal, body?: Buffer): Promise<Response> {
    const headers = { 'user-agent': 'holdfast', ...this.address.headers, ...own };
    for (let [url, redirects] = [this.address.url, 0]; ; redirects++) {
      const response = await openExchange(url, { method, headers, body, signal }).catch((error: unknown) => {
        if (!(error instanceof ExchangeError)) throw error;
        const { code, message, isUnsent } = error;
        const what = isUnsent ? `cannot be reached at ${this.address.url.origin}` : 'did not reply';
        const facts = { isUntaken: isUnsent, isTransient: code === 'no_connection' };
        throw new HttpFailure(`${what}: ${this.#withoutSecrets(message)}`, facts);
      });
      this.#hasReplied = true;
      if (response.ok) return response;
      const location = response.status < 400 ? response.headers.get('location') : null;
      const next = location !== null && URL.canParse(location, url.href) ? new URL(location, url) : undefined;
      // Another origin gets no headers, and the other statuses would turn a POST into a GET.
      const isFollowed = next?.href.startsWith(`${url.origin}/`) && [307, 308].includes(response.status);
      if (!isFollowed || redirects === MAX_REDIRECTS) throw await this.#failure(response, own, next);
      discardBody(response);
      url = next!;
    }
  }

  async #failure(response: Response, own: HeaderValues, redirect?: URL): Promise<HttpFailure> {
    const { status, headers } = response;
    const body = await readBody(response, MAX_EXPLANATION_BYTES, EXPLANATION_MS).catch(() => undefined);
    const reason = reasonIn(body?.toString() ?? '', mediaType(response));
    // It may name a session that it started for this request.
    const quoted = reason && this.quote(reason.replaceAll(headers.get(SESSION_HEADER) || '\0', '__secret__'));
    const advice = redirect
      ? `, a redirect to ${this.quote(publicUrl(redirect))}; if you trust that, give it as --url`
      : this.#advice(response, SESSION_HEADER in own);
    return new HttpFailure(`answered HTTP ${status}${quoted ? ` (${quoted})` : ''}${advice}`, {
      status,
      body,
      isUntaken: UNTAKEN_STATUSES.includes(status),
      isTransient: isTransientStatus(status),
      retryAfterMs: parseRetryAfter(headers.get('retry-after'), headers.get('date')),
    });
  }

  #advice({ status, headers }: Response, isInSession: boolean): string {
    if (status === 403) return '; check what the credential is allowed to do';
    if (status === 404 && isInSession) return ', so its session has ended';
    if (status === 404 || status === 405)
      return "; check the URL's path, which is often /mcp, with no slash at its end";
    if (status !== 401) return '';
    const { authorization } = this.address.headers;
    if (authorization?.includes(' '))
      return '; it refuses the Authorization header, so start again with a new token';
    if (authorization) return '; the Authorization header has no scheme, so put "Bearer " before the token';
    const wants = /resource_metadata/i.test(headers.get('www-authenticate') ?? '')
      ? 'an OAuth login, which Holdfast does not do'
      : 'a valid credential, and Holdfast does no OAuth login';
    return `; it wants ${wants}: put "Bearer <token>" in a variable, and add --header-from-env Authorization=<variable>`;
  }

  #withoutSecrets(text: string): string {
    let rest = this.capturer.name(text);
    const { search, searchParams } = this.address.url;
    const values = [...searchParams.values()].filter((value) => value.length >= 8);
    for (const secret of [...this.#sessionIds, search, ...values])
      if (secret !== '') rest = rest.replaceAll(secret, '__secret__');
    return rest;
  }
}

/** What a JSON-RPC error, an OAuth error or plain text says. A page of HTML says nothing of use. */
function reasonIn(text: string, type: string): string | undefined {
  try {
    const json: unknown = JSON.parse(text);
    const error = memberOf(json, 'error');
    const reasons = [memberOf(error, 'message'), memberOf(json, 'error_description'), error];
    return reasons.find((reason) => typeof reason === 'string');
  } catch {
    return type === 'text/plain' || type === '' ? text.trim() : undefined;
  }
}
