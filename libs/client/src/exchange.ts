import { parseRetryAfter } from './retry.js';

/** A batch of 1,000 entries with the longest possible proofs is about 4 MB. */
export const MAX_REPLY_SIZE = 8 * 1024 * 1024;
/** However steadily a reply trickles in, it must end within this many times the limit on silence. */
const SILENCES_PER_REPLY = 4;

export interface Reply {
  readonly status: number;
  readonly bytes: Uint8Array;
  readonly text: string;
  readonly retryAfterMs?: number;
  /** Set for a redirect. A browser does not say where to, and leaves it empty. */
  readonly location?: string;
}

export class ExchangeError extends Error {
  constructor(
    readonly code: 'no_connection' | 'too_slow' | 'too_large',
    message: string,
  ) {
    super(message);
  }
}

/** One request and its whole reply, bounded in size and time. Redirects are not followed. */
export async function exchange(
  url: URL,
  init: RequestInit,
  silenceMs: number,
  maxSize = MAX_REPLY_SIZE,
): Promise<Reply> {
  const controller = new AbortController();
  const limit = (milliseconds: number, cause: string) =>
    setTimeout(
      () => controller.abort(new ExchangeError('too_slow', `${cause} ${milliseconds / 1000} s`)),
      milliseconds,
    );
  const abort = (): void => controller.abort();
  init.signal?.throwIfAborted();
  init.signal?.addEventListener('abort', abort);
  const whole = limit(SILENCES_PER_REPLY * silenceMs, 'its reply took more than');
  let silence = limit(silenceMs, 'it sent nothing for');
  try {
    const response = await fetch(url, { ...init, redirect: 'manual', signal: controller.signal });
    const bytes = await readBody(response, maxSize, () => {
      clearTimeout(silence);
      silence = limit(silenceMs, 'it sent nothing for');
    });
    const { status, headers, type } = response;
    const redirected = type === 'opaqueredirect' || (status >= 300 && status < 400);
    return {
      status,
      bytes,
      get text() {
        return new TextDecoder().decode(bytes);
      },
      retryAfterMs: parseRetryAfter(headers.get('retry-after')),
      location: redirected ? (headers.get('location') ?? '') : undefined,
    };
  } catch (error) {
    init.signal?.throwIfAborted();
    if (controller.signal.aborted) throw controller.signal.reason;
    controller.abort();
    throw error instanceof ExchangeError ? error : new ExchangeError('no_connection', networkCause(error));
  } finally {
    clearTimeout(whole);
    clearTimeout(silence);
    init.signal?.removeEventListener('abort', abort);
  }
}

/** Counts bytes after decompression, so that a small compressed body cannot fill memory either. */
async function readBody({ body }: Response, maxSize: number, onData: () => void): Promise<Uint8Array> {
  if (body === null) return new Uint8Array();
  const reader = body.getReader();
  const chunks: Uint8Array[] = [];
  let size = 0;
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const bytes = chunk.value as Uint8Array;
    size += bytes.length;
    if (size > maxSize) {
      const limit = maxSize < 2 ** 20 ? `${maxSize / 2 ** 10} KiB` : `${maxSize / 2 ** 20} MiB`;
      throw new ExchangeError('too_large', `its reply is larger than ${limit}`);
    }
    chunks.push(bytes);
    onData();
  }
  // Not by spreading: a reply that trickles in has more chunks than a call has arguments.
  const whole = new Uint8Array(size);
  let offset = 0;
  for (const chunk of chunks) {
    whole.set(chunk, offset);
    offset += chunk.length;
  }
  return whole;
}

const NETWORK_CAUSES: Record<string, string> = {
  ECONNREFUSED: 'the connection was refused',
  ECONNRESET: 'the connection was cut',
  UND_ERR_SOCKET: 'the connection was cut',
  ENOTFOUND: 'its host name is unknown',
  ERR_SSL_WRONG_VERSION_NUMBER: 'it does not speak HTTPS',
};

/** Node's fetch says only "fetch failed", and keeps the reason in `cause`. */
function networkCause(error: unknown): string {
  const { code = '', message } = ((error as Error).cause ?? error) as Error & { code?: string };
  return NETWORK_CAUSES[code] ?? (message || code);
}
