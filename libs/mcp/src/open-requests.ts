import type { Message, RequestId } from './messages.js';

export interface Request {
  readonly id: RequestId;
  readonly method: unknown;
  readonly params: Message;
  /** The server has not been sent it, and so has no say in it. */
  isHeld?: boolean;
}

/** The client's requests that await an answer. The server's own requests have ids of their own, and are not here. */
export class OpenRequests<Open extends Request = Request> {
  /** Grouped as a lenient peer reads ids, to which 7 and "7" are one, and so are 2^53 and 2^53 + 1. */
  readonly #groups = new Map<number | string, Open[]>();
  /** Those that the client has not given up. */
  readonly #awaited = new Set<Request>();
  #onIdle = (): void => {};

  add(request: Open): void {
    const key = groupOf(request.id);
    this.#groups.set(key, [...(this.#groups.get(key) ?? []), request]);
    // It is never answered while it lasts.
    if (request.method !== 'subscriptions/listen') this.#awaited.add(request);
  }

  get(id: RequestId): Open | undefined {
    return this.#groups.get(groupOf(id))?.find((request) => request.id === id);
  }

  /** The request that a client may take a response with this id to answer. */
  answeredBy(id: RequestId): Open | undefined {
    return this.get(id) ?? this.#groups.get(groupOf(id))?.[0];
  }

  isAwaited(request: Request): boolean {
    return this.#awaited.has(request);
  }

  /** The client waits no longer. If the server has the request, it keeps its id, since an answer may still come. */
  giveUp(request: Request): void {
    if (request.isHeld) this.delete(request);
    else this.#release(request);
  }

  delete(request: Request): void {
    const key = groupOf(request.id);
    const others = this.#groups.get(key)?.filter((other) => other !== request);
    if (others?.length) this.#groups.set(key, others);
    else this.#groups.delete(key);
    this.#release(request);
  }

  /** Resolves when the client awaits no answer. */
  idle(): Promise<void> {
    return this.#awaited.size === 0 ? Promise.resolve() : new Promise((resolve) => (this.#onIdle = resolve));
  }

  #release(request: Request): void {
    this.#awaited.delete(request);
    if (this.#awaited.size === 0) this.#onIdle();
  }
}

function groupOf(id: RequestId): number | string {
  return Number.isNaN(Number(id)) ? String(id) : Number(id);
}
