import type { RequestId } from './messages.js';

/** The client's requests that await an answer. The server's own requests have ids of their own, and are not here. */
export class OpenRequests<T extends { readonly id: RequestId }> {
  /** Grouped as a lenient peer reads ids, to which 7 and "7" are one, and so are 2^53 and 2^53 + 1. */
  readonly #groups = new Map<number | string, T[]>();

  add(request: T): void {
    const key = groupOf(request.id);
    this.#groups.set(key, [...(this.#groups.get(key) ?? []), request]);
  }

  get(id: RequestId): T | undefined {
    return this.#groups.get(groupOf(id))?.find((request) => request.id === id);
  }

  /** The request that a client may take a response with this id to answer. */
  answeredBy(id: RequestId): T | undefined {
    return this.get(id) ?? this.#groups.get(groupOf(id))?.[0];
  }

  delete(request: T): void {
    const key = groupOf(request.id);
    const others = this.#groups.get(key)?.filter((other) => other !== request);
    if (others?.length) this.#groups.set(key, others);
    else this.#groups.delete(key);
  }
}

function groupOf(id: RequestId): number | string {
  return Number.isNaN(Number(id)) ? String(id) : Number(id);
}
