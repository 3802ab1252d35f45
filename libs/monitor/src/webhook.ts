import { unescape } from 'node:querystring';
import { ExchangeError, exchangeWithRetries } from '#client';
import type { Alert } from './alerts.js';
import { MonitorError } from './errors.js';

const SILENCE_MS = 8000;
const DEFAULT_TIMEOUT_MS = 5000;
/** The longest `Retry-After` that is obeyed. */
const MAX_REST_MS = 3_600_000;

/** In fixed words, since those of a network error may quote the URL. */
const CAUSES: Record<ExchangeError['code'], string> = {
  no_connection: 'it cannot be reached',
  too_slow: 'it did not answer in time',
  too_large: 'its reply is too large',
  bad_route: 'its certificate or the proxy stands in the way; check HTTPS_PROXY and NODE_EXTRA_CA_CERTS',
};

export class WebhookError extends Error {
  constructor(cause: string) {
    super(`the webhook has not taken its alerts: ${cause}; they are kept, and sent with the next poll`);
  }
}

/** Posts alerts. Its URL may hold a secret, so no message and no file shows any part of it. */
export class Webhook {
  readonly #url: URL;
  readonly #headers: Record<string, string> = { 'content-type': 'application/json' };
  private restUntil = 0;

  /** `timeoutMs` is how long a failure that may pass is tried again. */
  constructor(
    text: string,
    private readonly timeoutMs: number = DEFAULT_TIMEOUT_MS,
  ) {
    const url = URL.canParse(text) ? new URL(text) : undefined;
    if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
      throw new MonitorError('invalid_webhook', "the webhook's URL must start with https:// or http://");
    }
    if (url.username || url.password) {
      const credentials = Buffer.from(unescape(`${url.username}:${url.password}`));
      this.#headers.authorization = `Basic ${credentials.toString('base64')}`;
      url.username = url.password = '';
    }
    this.#url = url;
  }

  async post(alerts: readonly Alert[], signal?: AbortSignal): Promise<void> {
    if (performance.now() < this.restUntil) throw new WebhookError('it has asked to be left alone for now');
    const body = JSON.stringify({ text: alerts.map(({ message }) => message).join('\n'), alerts });
    const request = { method: 'POST', headers: this.#headers, body, signal };
    const retries = { timeoutMs: this.timeoutMs, silenceMs: SILENCE_MS };
    const {
      status,
      location,
      retryAfterMs = 0,
    } = await exchangeWithRetries(this.#url, request, retries).catch((error: unknown) => {
      throw error instanceof ExchangeError ? new WebhookError(CAUSES[error.code]) : error;
    });
    if (location !== undefined) throw new WebhookError('it redirects, and redirects are not followed');
    if (status < 300) return;
    this.restUntil = performance.now() + Math.min(retryAfterMs, MAX_REST_MS);
    throw new WebhookError(`it answered HTTP ${status}`);
  }
}
