import { clearInterval, setInterval } from 'node:timers';
import { UNREAD_MS } from '../calls/open-calls.js';
import { standInFor } from '../calls/tool.js';
import { RecorderError } from '../errors.js';
import type { Recording } from '../recording.js';
import { Exchange, type RecordCall } from './exchange.js';
import { OutgoingRequest } from './request.js';
import { REPLY_FOLD } from './stored-reply.js';

/** A run's `fetch`: each request is a call of a tool that streams its reply. */
export class Fetcher {
  readonly #open = new Set<Exchange>();
  /** For a program that makes this `fetch` the global one, which would then call itself. */
  readonly #firstGlobal = globalThis.fetch;
  #isSending = false;

  constructor(private readonly recording: Recording) {}

  readonly fetch = async (input: string | URL | Request, init?: RequestInit): Promise<Response> => {
    if (this.#isSending) return this.#firstGlobal.call(undefined, input, init);
    const request = new OutgoingRequest(input, init);
    const network = this.#network();
    // These reach no server. OpenAI's SDK fetches one to find the class of a response.
    if (request.url?.protocol === 'data:' || request.url?.protocol === 'blob:')
      return request.sendBy(network);

    const record: RecordCall = (args, send) => {
      const tool = standInFor(this.recording, request.toolName, send, {
        arguments: () => args,
        fold: REPLY_FOLD,
      });
      return tool() as ReturnType<RecordCall>;
    };
    const exchange = new Exchange(request, network, this.recording.parts.capturer.pieces(), record);
    this.#open.add(exchange);
    void exchange.ended.then(() => this.#open.delete(exchange));
    return exchange.response;
  };

  /** While `ending` waits for the open calls, ends those that only an unread body keeps open. */
  async endUnreadDuring<T>(ending: Promise<T>): Promise<T> {
    const timer = setInterval(() => this.#endUnread(), UNREAD_MS);
    try {
      return await ending;
    } finally {
      clearInterval(timer);
      this.#endUnread();
      for (const exchange of this.#open) exchange.stopReadingAhead();
    }
  }

  /** The global `fetch` as it is now. */
  #network(): typeof fetch {
    const send = globalThis.fetch;
    return (input, init) => {
      this.#isSending = true;
      try {
        return send(input, init);
      } finally {
        this.#isSending = false;
      }
    };
  }

  #endUnread(): void {
    const problem = 'the run ended before this reply was read; read it before `seal` or `suspend`';
    for (const exchange of this.#open) exchange.endIfUnread(new RecorderError('run_sealed', problem));
  }
}
