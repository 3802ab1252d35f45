import { unescape } from 'node:querystring';
import { exchange, ExchangeError } from '#client';
import type { Alert } from './alerts.js';
import { MonitorError } from './errors.js';

const SILENCE_MS = 8000;

/** In fixed words, since those of a network error may quote the URL. */
const CAUSES: Record<ExchangeError['code'], string> = {
  no_connection: 'it cannot be reached',
  too_slow: 'it did not answer in time',
  too_large: 'its reply is too large',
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

  constructor(text: string) {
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
    const body = JSON.stringify({ text: alerts.map(({ message }) => message).join('\n'), alerts });
    const request = { method: 'POST', headers: this.#headers, body, signal };
    const { status, location } = await exchange(this.#url, request, SILENCE_MS).catch((error: unknown) => {
      throw error instanceof ExchangeError ? new WebhookError(CAUSES[error.code]) : error;
    });
    if (location !== undefined) throw new WebhookError('it redirects, and redirects are not followed');
    if (status >= 300) throw new WebhookError(`it answered HTTP ${status}`);
  }
}
