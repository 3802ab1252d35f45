// Bodies stay bytes, so that the proxy judges, and the client gets, what the server wrote.
import { createParser } from 'eventsource-parser';
import { LINE_TOO_LONG, MAX_LINE_BYTES } from '../lines.js';
import { HttpFailure } from './failure.js';

export const JSON_TYPE = 'application/json';
export const STREAM_TYPE = 'text/event-stream';

/** What a stream has said about how to take it up again. */
export interface StreamPosition {
  lastEventId?: string;
  retryMs?: number;
}

interface StreamEvent {
  readonly type: string;
  readonly data: Buffer;
}

export function mediaType({ headers }: Response): string {
  return (headers.get('content-type') ?? '').split(';', 1)[0]!.trim().toLowerCase();
}

export function discardBody({ body }: Response): void {
  body?.cancel().catch(() => {});
}

/** With `withinMs`, it gives what has come by then. */
export async function readBody(
  response: Response,
  limit = MAX_LINE_BYTES,
  withinMs?: number,
): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunksOf(response, withinMs)) {
    size += chunk.length;
    if (size > limit) throw tooLong();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Reads on only when the last event has been taken. An event that the stream's end cuts short is left out. */
export async function* readEvents(
  response: Response,
  position: StreamPosition,
  withinMs?: number,
): AsyncGenerator<StreamEvent> {
  const events: StreamEvent[] = [];
  let isTooLong = false;
  const parser = createParser({
    maxBufferSize: MAX_LINE_BYTES,
    onEvent({ id, event = 'message', data }) {
      if (id !== undefined) position.lastEventId = id || undefined;
      events.push({ type: event, data: Buffer.from(data, 'latin1') });
    },
    onRetry: (ms) => void (position.retryMs = ms),
    onError: ({ type }) => void (isTooLong ||= type === 'max-buffer-size-exceeded'),
  });
  let endedInCr = false;
  for await (const chunk of chunksOf(response, withinMs)) {
    // The parser would hold a line that ends in CR until it sees whether LF follows.
    const text: string = chunk.toString('latin1', endedInCr && chunk[0] === 0x0a ? 1 : 0);
    endedInCr = text.endsWith('\r');
    parser.feed(endedInCr ? `${text}\n` : text);
    for (const event of events.splice(0)) {
      if (event.data.length > MAX_LINE_BYTES) throw tooLong();
      yield event;
    }
    if (isTooLong) throw tooLong();
  }
}

/** Without a byte order mark or the white space at its end. */
export function trimmed(json: Buffer): Buffer {
  const start = json.toString('latin1', 0, 3) === '\xef\xbb\xbf' ? 3 : 0;
  return json.subarray(start, json.findLastIndex((byte) => byte > 0x20) + 1);
}

/** A line end becomes a tab, which JSON allows and forbids in just the same places. */
export function asLine(json: Buffer): Buffer {
  const line = Buffer.concat([trimmed(json), Buffer.of(0x0a)]);
  const text = line.subarray(0, -1);
  for (const end of [0x0a, 0x0d])
    for (let at = text.indexOf(end); at !== -1; at = text.indexOf(end, at)) text[at] = 0x09;
  return line;
}

async function* chunksOf({ body }: Response, withinMs?: number): AsyncGenerator<Buffer> {
  if (body === null) return;
  const reader = (body as ReadableStream<Uint8Array>).getReader();
  const cancel = (): void => void reader.cancel().catch(() => {});
  const timer = withinMs === undefined ? undefined : setTimeout(cancel, withinMs);
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read())
      yield Buffer.from(next.value.buffer, next.value.byteOffset, next.value.length);
  } catch {
    throw new HttpFailure('did not finish its reply: the connection was cut', { isTransient: true });
  } finally {
    clearTimeout(timer);
    cancel();
  }
}

function tooLong(): HttpFailure {
  return new HttpFailure(`sent a message that is withheld, because ${LINE_TOO_LONG}`);
}
