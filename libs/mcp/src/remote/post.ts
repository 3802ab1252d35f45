import { randomUUID } from 'node:crypto';
import { formatWireJson } from '#recorder';
import { isObject, isRequest, type Message } from '../messages.js';
import type { Request } from '../open-requests.js';
import { deferred } from '../waiting.js';

/** Methods that change nothing, or nothing more the second time. Nor does a response. */
const REPEATABLE =
  /^(initialize|notifications\/(initialized|cancelled)|ping|server\/discover|.*\/list|resources\/read|prompts\/get|tasks\/(get|result)|subscriptions\/listen)$/;

export interface PostedRequest extends Request {
  readonly post: Post;
}

/** The body of one POST: a message, or a batch of them. */
export class Post {
  /** Its requests that await their answer. */
  readonly open = new Set<PostedRequest>();
  readonly hasRequests: boolean;
  /** Resolves when the last of them has been answered or given up, and the receiver knows. */
  readonly settled = deferred();
  readonly stopping = new AbortController();
  /** The server's latest answer to it. */
  answer?: Message;
  /** It has left for the server. */
  isSent = false;

  constructor(
    readonly body: Buffer,
    readonly messages: readonly Message[],
    /** It is not the client's, and so neither is its answer. */
    readonly isOwn = false,
  ) {
    for (const { id, method, params } of messages.filter(isRequest))
      this.open.add({ id, method, params: isObject(params) ? params : {}, post: this });
    this.hasRequests = this.open.size > 0;
  }

  /** A message of the proxy's own. */
  static own(method: string, params?: unknown): Post {
    const id = method.startsWith('notifications/') ? undefined : `holdfast-${randomUUID()}`;
    const message = { jsonrpc: '2.0', id, method, params };
    return new Post(Buffer.from(formatWireJson(message)), [message], true);
  }

  get first(): Message {
    return this.messages[0]!;
  }

  get isRepeatable(): boolean {
    return this.messages.every(({ method }) => method === undefined || REPEATABLE.test(method as string));
  }
}
