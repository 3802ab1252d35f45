import type { ReadableByteStreamController } from 'node:stream/web';
import { MAX_BODY_BYTES } from './stored-body.js';

export type ResponseHead = Pick<
  Response,
  'status' | 'statusText' | 'headers' | 'url' | 'redirected' | 'type'
>;

/** A real `Response`, with the members that its constructor refuses or cannot set. */
export function responseOf(head: ResponseHead, body: ReadableStream<Uint8Array> | null): Response {
  const { status, statusText, headers, url, redirected, type } = head;
  const members = { status, statusText, headers, url, redirected, type, ok: status >= 200 && status < 300 };
  const complete = (response: Response): Response => {
    const clone = (): Response => complete(Response.prototype.clone.call(response));
    for (const [name, value] of Object.entries({ ...members, clone })) {
      Object.defineProperty(response, name, { value, configurable: true, writable: name === 'clone' });
    }
    return response;
  };
  return complete(new Response(body, { headers, status: status >= 200 && status < 600 ? status : 200 }));
}

/**
 * A reply's body on its way to the agent. It is filled whether or not the agent reads, so that an unread body is
 * recorded too. The queue is its own since a stream's drops what it holds on an error.
 */
export class ReplyBody {
  readonly stream: ReadableStream<Uint8Array>;
  #queue: Uint8Array[] = [];
  #queuedBytes = 0;
  #readAhead = MAX_BODY_BYTES;
  #end: { error: unknown } | 'closed' | undefined;
  #isCancelled = false;
  #wakeReader: (() => void) | undefined;
  #wakeWriter: (() => void) | undefined;

  constructor(
    private readonly signal: AbortSignal | undefined,
    onCancel: (reason: unknown) => Promise<void>,
  ) {
    this.stream = new ReadableStream({
      type: 'bytes',
      pull: (controller) => this.#pull(controller),
      cancel: (reason) => {
        this.#isCancelled = true;
        this.#queue = [];
        this.end();
        return onCancel(reason);
      },
    });
  }

  /** Resolves when the agent is no longer far behind, or there is another reason to read on. */
  async room(): Promise<void> {
    if (this.#queuedBytes <= this.#readAhead || this.#end || this.signal?.aborted) return;
    await new Promise<void>((resolve) => {
      this.#wakeWriter = () => resolve();
      this.signal?.addEventListener('abort', this.#wakeWriter);
    });
    this.signal?.removeEventListener('abort', this.#wakeWriter!);
  }

  stopReadingAhead(): void {
    this.#readAhead = 0;
  }

  push(bytes: Uint8Array): void {
    if (this.#end || bytes.length === 0) return;
    // A copy, since the stream takes the whole buffer away from whoever else uses it.
    this.#queue.push(new Uint8Array(bytes));
    this.#queuedBytes += bytes.length;
    this.#wakeReader?.();
  }

  /** The first end counts. The agent meets it after all that was pushed. */
  end(failure?: { error: unknown }): void {
    this.#end ??= failure ?? 'closed';
    this.#wakeReader?.();
    this.#wakeWriter?.();
  }

  async #pull(controller: ReadableByteStreamController): Promise<void> {
    if (this.#queue.length === 0 && !this.#end) await new Promise<void>((wake) => (this.#wakeReader = wake));
    if (this.#isCancelled) return;
    this.signal?.throwIfAborted();
    const bytes = this.#queue.shift();
    if (bytes) {
      this.#queuedBytes -= bytes.length;
      if (this.#queuedBytes <= this.#readAhead) this.#wakeWriter?.();
      controller.enqueue(bytes);
    } else if (this.#end === 'closed') {
      controller.close();
      controller.byobRequest?.respond(0);
    } else {
      throw this.#end!.error;
    }
  }
}
