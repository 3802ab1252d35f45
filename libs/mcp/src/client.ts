import { randomUUID } from 'node:crypto';
import type { Writable } from 'node:stream';
import { isModern, metaOf } from './generations.js';
import { writeLine } from './lines.js';
import {
  answerOf,
  CANCELLED,
  formatLine,
  isObject,
  memberOf,
  response,
  type Answer,
  type Message,
} from './messages.js';
import { OpenRequests, type Request } from './open-requests.js';

/** What a client says of itself. */
export interface ClientProfile {
  readonly name?: string;
  /** It can show its user a form. */
  readonly canElicit: boolean;
  readonly takesTask: boolean;
}

/** The client's end of the session, for what the proxy itself tells it and asks of it. */
export class Client {
  readonly requests = new OpenRequests();
  /** The params of its `initialize`. */
  introduction?: Message;
  /** The server never sees an id that starts so, and cannot guess one. */
  readonly #idPrefix = `holdfast-${randomUUID()}-`;
  readonly #asked = new Map<unknown, (result: unknown) => void>();
  #count = 0;
  #hasLeft = false;
  #written = Promise.resolve();

  constructor(private readonly output: Writable) {}

  profile(params: Message): ClientProfile {
    const modern = isModern(params);
    const info = modern ? metaOf(params, 'clientInfo') : this.introduction?.clientInfo;
    const capabilities = modern ? metaOf(params, 'clientCapabilities') : this.introduction?.capabilities;
    const name = memberOf(info, 'name');
    const modes = memberOf(capabilities, 'elicitation');
    const extension = memberOf(memberOf(capabilities, 'extensions'), 'io.modelcontextprotocol/tasks');
    return {
      name: typeof name === 'string' ? name : undefined,
      // A client that names no mode has forms.
      canElicit: isObject(modes) && ('form' in modes || !('url' in modes)),
      takesTask: isObject(modern ? extension : params.task),
    };
  }

  send(message: Message | readonly Message[]): void {
    this.#written = writeLine(this.output, formatLine(message));
  }

  /** Resolves once it has room for all that `send` was given. */
  room(): Promise<void> {
    return this.#written;
  }

  /** Answers in the server's place, unless the request was given up. */
  reply(request: Request, answer: Answer): void {
    if (!this.requests.isAwaited(request)) return;
    this.send(response(request.id, answer));
    this.requests.giveUp(request);
  }

  /** Sends a request, as a server of the older generation may. Resolves with its result, if one comes. */
  ask(request: Message, signal: AbortSignal): Promise<unknown> {
    if (this.#hasLeft || signal.aborted) return Promise.resolve(undefined);
    const id = this.#idPrefix + this.#count++;
    return new Promise((resolve) => {
      const settle = (result: unknown): void => {
        this.#asked.delete(id);
        signal.removeEventListener('abort', withdraw);
        resolve(result);
      };
      const withdraw = (): void => {
        this.send({ jsonrpc: '2.0', method: CANCELLED, params: { requestId: id } });
        settle(undefined);
      };
      this.#asked.set(id, settle);
      signal.addEventListener('abort', withdraw);
      this.send({ jsonrpc: '2.0', id, method: request.method, params: request.params });
    });
  }

  /** Whether a message is a response to `ask`, even a late one. */
  takeResponse(message: Message): boolean {
    const { id, method } = message;
    if (method !== undefined || typeof id !== 'string' || !id.startsWith(this.#idPrefix)) return false;
    this.#asked.get(id)?.(memberOf(answerOf(message), 'result'));
    return true;
  }

  /** It will send no more. */
  leave(): void {
    this.#hasLeft = true;
    for (const settle of this.#asked.values()) settle(undefined);
  }
}
