import { fingerprint } from './fingerprint.js';
import type { Client, ClientProfile } from './client.js';
import { inGenerationOf, isModern } from './generations.js';
import { isObject, type Answer, type Message } from './messages.js';
import type { Request } from './open-requests.js';
import type { Place } from './server-queue.js';

/** Calls that await their retry. A client need never send one, so beyond this the oldest is dropped. */
const MAX_AWAITING_RETRY = 1000;

export interface CallRequest extends Request {
  line: Buffer | string;
  /** Its place in the queue to the server. */
  place?: Place;
}

/** One tool call as the client sees it: a request, and under MCP 2026-07-28 a retry for each time that it is asked for input. */
export class ClientCall {
  readonly profile: ClientProfile;
  /** Those of its first request. */
  readonly params: Message;
  readonly #stopping = new AbortController();

  constructor(
    /** The one that is to be answered, if there is one. */
    public request: CallRequest | undefined,
    private readonly client: Client,
    private readonly retries: Retries,
  ) {
    this.params = request!.params;
    this.profile = client.profile(this.params);
  }

  /** Its reason is the cause, in words. */
  get stopped(): AbortSignal {
    return this.#stopping.signal;
  }

  /** The client gets no more of this call. */
  stop(cause: string): void {
    const request = this.takeRequest();
    if (request) this.client.requests.giveUp(request);
    this.#stopping.abort(cause);
  }

  reply(answer: Answer): void {
    const request = this.takeRequest();
    if (request) this.client.reply(request, answer);
  }

  /** With a tool's answer that did not come from the server just now. */
  finish(answer: Answer): void {
    this.reply(inGenerationOf(this.params, answer));
  }

  takeRequest(): CallRequest | undefined {
    const { request } = this;
    this.request = undefined;
    request?.place?.();
    return request;
  }

  /** Call before the client gets `inputRequired`. Resolves with its responses, or with nothing if the call is stopped first. */
  async retried({ requestState }: Message): Promise<unknown> {
    const retry = await this.retries.expect(this, requestState);
    return retry && (retry.params.inputResponses ?? {});
  }

  /** Puts the requests of an `input_required` result to the client, in the way of its generation. */
  async ask(inputRequired: Message): Promise<unknown> {
    if (isModern(this.params)) {
      const responses = this.retried(inputRequired);
      this.reply({ result: { ...inputRequired, resultType: 'input_required' } });
      return responses;
    }
    const { inputRequests } = inputRequired;
    const responses = await Promise.all(
      Object.entries(isObject(inputRequests) ? inputRequests : {}).map(
        async ([key, request]) =>
          [key, isObject(request) ? await this.client.ask(request, this.stopped) : undefined] as const,
      ),
    );
    return responses.some(([, result]) => result === undefined) ? undefined : Object.fromEntries(responses);
  }
}

/**
 * A retry goes on with a call that the policy has allowed, so it must be one that is due: the same tool, arguments
 * and state, and only once. Any other request is a new call, whatever it claims.
 */
export class Retries {
  readonly #due = new Map<ClientCall, { key: string; resume: (retry?: CallRequest) => void }>();

  expect(call: ClientCall, requestState: unknown): Promise<CallRequest | undefined> {
    if (call.stopped.aborted) return Promise.resolve(undefined);
    if (this.#due.size >= MAX_AWAITING_RETRY) {
      const [oldest] = this.#due.keys();
      oldest!.stop(`the client sent no retry, and ${MAX_AWAITING_RETRY} later calls await theirs`);
    }
    return new Promise((resolve) => {
      const giveUp = (): void => resume();
      const resume = (retry?: CallRequest): void => {
        this.#due.delete(call);
        call.stopped.removeEventListener('abort', giveUp);
        call.request = retry;
        resolve(retry);
      };
      call.stopped.addEventListener('abort', giveUp);
      this.#due.set(call, { key: retryKey({ ...call.params, requestState }), resume });
    });
  }

  /** Hands a request to the call that it goes on with, if there is one. */
  claim(request: CallRequest): ClientCall | undefined {
    if (this.#due.size === 0 || !claimsToBeRetry(request.params)) return undefined;
    const key = retryKey(request.params);
    for (const [call, due] of this.#due) {
      if (due.key !== key) continue;
      due.resume(request);
      return call;
    }
    return undefined;
  }
}

export function claimsToBeRetry({ inputResponses, requestState }: Message): boolean {
  return (inputResponses ?? requestState ?? undefined) !== undefined;
}

export function retryKey({ name, arguments: args, requestState }: Message): string {
  return fingerprint([name, args ?? {}, requestState ?? null]);
}
