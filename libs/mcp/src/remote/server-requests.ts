import { CANCELLED, isRequest, memberOf, type Message } from '../messages.js';

/** A client need never respond, so beyond this the oldest is forgotten. */
const MAX_REMEMBERED = 10_000;

/** Each session numbers its requests anew, so a response that is meant for an ended one could settle another question. */
export class ServerRequests {
  readonly #open = new Set<unknown>();
  readonly #withdrawn = new Set<unknown>();

  /** For each request and notification of the server's. */
  note(message: Message): void {
    if (isRequest(message)) {
      this.#withdrawn.delete(message.id);
      remember(this.#open, message.id);
    } else if (message.method === CANCELLED) this.#open.delete(memberOf(message.params, 'requestId'));
  }

  /** Whether the server is to get this response of the client's. */
  takeResponse({ id }: Message): boolean {
    this.#open.delete(id);
    return !this.#withdrawn.delete(id);
  }

  /** Call when the session has ended. Gives what tells the client so. */
  withdraw(): Message[] {
    const ids = [...this.#open];
    this.#open.clear();
    for (const id of ids) remember(this.#withdrawn, id);
    const reason = 'the server ended its session';
    return ids.map((requestId) => ({ jsonrpc: '2.0', method: CANCELLED, params: { requestId, reason } }));
  }
}

function remember(ids: Set<unknown>, id: unknown): void {
  if (ids.add(id).size > MAX_REMEMBERED) ids.delete(ids.values().next().value);
}
