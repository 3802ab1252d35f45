import type { Readable, Writable } from 'node:stream';
import type { RequestId } from './messages.js';

/** Takes what comes from a server, one thing at a time. Waiting for it is the back-pressure. */
export interface Receiver {
  /** `null` stands for a line that is too long. */
  fromServer(line: Buffer | null): Promise<void>;
  /** No answer to this request will come. */
  unanswered(id: RequestId, cause: string): Promise<void>;
}

/** The server's end of a session: a process, or a remote server. */
export interface Server {
  /** Each write is one whole line. */
  readonly input: Writable;
  readonly stderr: Readable | null;
  /** A remote server's, without its secrets. */
  readonly url?: string;
  /** Resolves with how it failed, in words that follow "the server", or with undefined if it just ended. */
  readonly exited: Promise<string | undefined>;
  /** The same, from a server whose failure the client is told of, and may leave over before `exited` is seen. */
  readonly failure?: string;
  /** Call before the first write. Resolves when the receiver has had the last line. */
  passTo(receiver: Receiver): Promise<void>;
  /** The client will send no more, but may still await answers. */
  endInput(): void;
  /** `hurry` cuts short what it waits for out of courtesy. */
  stop(hurry: Promise<unknown>): Promise<void>;
}
