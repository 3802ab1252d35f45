import type { Writable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Capturer, OwnRun } from '#recorder';
import { quote } from '#tlog';
import { Calls } from './calls.js';
import { Client } from './client.js';
import { writeLine } from './lines.js';
import {
  answerOf,
  CALL,
  CANCELLED,
  formatLine,
  isObject,
  isRequest,
  isRequestId,
  memberOf,
  readClientLine,
  readServerLine,
  response,
  RpcCode,
  rpcError,
  type Message,
  type Reading,
  type RequestId,
} from './messages.js';
import type { Request } from './open-requests.js';
import { ServerIdentity } from './server-identity.js';
import { ServerQueue } from './server-queue.js';
import type { Receiver } from './server.js';

interface ProxyOptions {
  readonly client: Writable;
  readonly server: Writable;
  /** A remote server's, for the run's details. */
  readonly serverUrl?: string;
  /** Gives the run, and starts it if need be. A client that only probes never causes that. */
  readonly run: () => Promise<OwnRun>;
  readonly isReplay: boolean;
  readonly hide?: boolean;
  readonly capturer: Capturer;
  readonly warn: (message: string) => void;
}

/** Stands between an MCP client and its server. A tool call passes, and so does its result, only by way of the record. */
export class McpProxy implements Receiver {
  readonly #client: Client;
  readonly #server: ServerQueue;
  readonly #identity: ServerIdentity;
  /** Secrets go first, since a quotation may end in the middle of one. */
  readonly #quote = (text: string): string => quote(this.options.capturer.name(text));
  /** Undefined until the run has started. */
  #calls?: Calls;
  /** A replay hides if its original did, which is known once it has started. */
  #hide: boolean;
  #hasProbed = false;
  #closed = false;

  constructor(private readonly options: ProxyOptions) {
    this.#hide = options.hide ?? false;
    this.#client = new Client(options.client);
    this.#server = new ServerQueue(options.server);
    this.#identity = new ServerIdentity(options.serverUrl);
  }

  /** Whether the client has asked which versions of MCP the server speaks. */
  get hasProbed(): boolean {
    return this.#hasProbed;
  }

  /** Give it the next line only when this has resolved. That keeps their order. It waits for room, but for no call. */
  async fromClient(line: Buffer | null): Promise<void> {
    if (this.#closed || isBlank(line)) return;
    const reading = readClientLine(line, this.#quote, this.#hide);
    if (this.#calls === undefined) {
      if (this.#isProbe(reading)) this.#hasProbed = true;
      else await this.#begin();
      if (this.#closed) return;
    }
    const fault = reading.fault ?? this.#reusedId(reading);
    if (fault === undefined) await this.#pass(reading, line!);
    else this.#refuse(reading, fault);
    await Promise.all([this.#server.room(), this.#client.room()]);
  }

  async fromServer(line: Buffer | null): Promise<void> {
    if (isBlank(line)) return;
    const reading = readServerLine(line, this.#quote, this.#hide);
    const { messages, fault } = reading;
    if (fault !== undefined) this.options.warn(withheld(fault));
    // There is no telling whose answer it was.
    if (line === null) return this.#calls?.failSent(withheld(fault!));

    const passing: (Message | undefined)[] = [];
    for (const message of messages) passing.push(await this.#forClient(message, reading));
    const passed = lineOf(passing, reading, line);
    if (passed !== undefined) await writeLine(this.options.client, passed);
  }

  /** The error is not the server's answer, so a call ends as a drop, and a task stays open. */
  async unanswered(id: RequestId, cause: string): Promise<void> {
    const request = this.#client.requests.get(id);
    if (request === undefined) return;
    if (request.method === CALL) this.#calls!.fail(request, cause);
    else this.#client.reply(request, rpcError(cause));
    this.#client.requests.delete(request);
    await this.#client.room();
  }

  /** Call when the client's input has ended. Resolves when the server has been sent all that it is to get. */
  endOfInput(): Promise<void> {
    this.#client.leave();
    return this.#server.drained();
  }

  /** Resolves when the client awaits no answer. */
  idle(): Promise<void> {
    return this.#client.requests.idle();
  }

  /** Takes no more from the client, and ends each open call with `cause`, in the record and for the client. */
  async close(cause: string): Promise<void> {
    this.#closed = true;
    this.#calls?.close(cause);
    await nextTurn();
  }

  /** A client that tires of waiting for the answer cancels its probe. */
  #isProbe({ messages, fault }: Reading): boolean {
    const isPart = ({ method }: Message): boolean =>
      method === 'server/discover' || (method === CANCELLED && this.#hasProbed);
    return fault === undefined && messages.every(isPart);
  }

  async #begin(): Promise<void> {
    const { warn, isReplay, capturer } = this.options;
    const run = await this.options.run();
    this.#hide = run.isHidden;
    this.#identity.reportTo(run.describeServer);
    this.#calls = new Calls({ run, capturer, warn }, this.#client, this.#server, isReplay);
  }

  async #pass(reading: Reading, line: Buffer): Promise<void> {
    const { messages } = reading;
    const first = messages[0]!;
    if (isRequest(first) && first.method === CALL) {
      await this.#calls!.serverTasks.overlap();
      if (this.#closed) return;
      this.#calls!.request({ ...requestOf(first), line });
      // Whatever needs no waiting is done by then, so a call that is refused is in the record before the next.
      return nextTurn();
    }
    const passing: (Message | undefined)[] = [];
    for (const message of messages) passing.push((await this.#isForServer(message)) ? message : undefined);
    const passed = lineOf(passing, reading, line);
    if (passed === undefined) return;
    // These do not depend on the calls before them, and the peer takes their delay for a failure.
    const isUrgent = messages.every(({ method }) => method === undefined || method === 'ping');
    if (isUrgent) this.#server.sendNow(passed);
    else this.#server.send(passed);
  }

  async #isForServer(message: Message): Promise<boolean> {
    if (message.method === CANCELLED) return this.#cancel(message.params);
    if (!isRequest(message)) return !this.#client.takeResponse(message);
    const request = requestOf(message);
    this.#client.requests.add(request);
    if (request.method === 'initialize') this.#client.introduction = request.params;
    request.isHeld = true;
    const local = this.#calls?.localTasks.answer(request);
    if (local !== undefined) {
      void local.then((answer) => this.#client.reply(request, answer));
      return false;
    }
    const lost = await this.#calls?.serverTasks.request(request);
    if (lost === undefined) request.isHeld = false;
    else this.#client.reply(request, lost);
    return lost === undefined;
  }

  /** Whether the server is to hear of it. */
  async #cancel(params: unknown): Promise<boolean> {
    const id = memberOf(params, 'requestId');
    const request = isRequestId(id) ? this.#client.requests.get(id) : undefined;
    if (request === undefined) return true;
    const reason = memberOf(params, 'reason');
    this.#calls?.cancel(request, `cancelled by the client${typeof reason === 'string' ? `: ${reason}` : ''}`);
    this.#client.requests.giveUp(request);
    await nextTurn();
    return !request.isHeld;
  }

  /** What the client gets for this message of the server's: itself, another, or nothing. */
  async #forClient(message: Message, { fault, ambiguous }: Reading): Promise<Message | undefined> {
    const { id, method } = message;
    const { requests } = this.#client;
    const request = method === undefined && isRequestId(id) ? requests.answeredBy(id) : undefined;
    if (request === undefined) {
      if (fault !== undefined) return undefined;
      this.#identity.notification(message);
      const recording = this.#calls?.serverTasks.notification(message);
      if (await recording) return undefined;
      return recording && ambiguous ? { ...message } : message;
    }
    if (request.isHeld) {
      this.options.warn(withheld('it answers a request that the server was not sent'));
      return undefined;
    }
    const isCall = request.method === CALL;
    // The record says that the client got no result, so it gets none.
    if (isCall && !this.#calls!.awaits(request)) {
      requests.delete(request);
      return undefined;
    }
    const answer = fault === undefined ? answerOf(message) : rpcError(withheld(fault));
    this.#identity.answer(request, answer);
    const recording = isCall
      ? this.#calls!.answer(request, answer)
      : this.#calls?.serverTasks.answer(request, answer);
    const lost = await recording;
    requests.delete(request);
    // Of a result that can be read in two ways, the client gets the one that was recorded.
    const rewritten = lost !== undefined || fault !== undefined || (recording !== undefined && ambiguous);
    return rewritten ? response(request.id, lost ?? answer) : message;
  }

  #reusedId({ messages }: Reading): string | undefined {
    const reused = messages.filter(isRequest).some(({ id }) => this.#client.requests.get(id) !== undefined);
    return reused ? 'its id is that of a request which the server has not answered' : undefined;
  }

  #refuse({ messages, batch }: Reading, fault: string): void {
    const cause = `did not pass a line on to the server, because ${fault}`;
    this.options.warn(cause);
    if (messages.length === 0) return this.#client.send(response(null, rpcError(cause, RpcCode.parseError)));
    const answer = rpcError(cause, RpcCode.invalidRequest);
    // An error under a reused id would be taken for the answer to the earlier request.
    const replies = messages
      .filter(isRequest)
      .map(({ id }) => response(this.#client.requests.get(id) === undefined ? id : null, answer));
    if (replies.length > 0) this.#client.send(batch ? replies : replies[0]!);
  }
}

function requestOf({ id, method, params }: Message & { readonly id: RequestId }): Request {
  return { id, method, params: isObject(params) ? params : {} };
}

/** The line itself if each of its messages passes as it is. */
function lineOf(
  passing: (Message | undefined)[],
  { messages, batch }: Reading,
  line: Buffer,
): Buffer | string | undefined {
  const left = passing.filter((message) => message !== undefined);
  if (left.length === 0) return undefined;
  return messages.every((message, i) => message === passing[i]) ? line : formatLine(batch ? left : left[0]!);
}

function withheld(fault: string): string {
  return `withheld a line from the server, because ${fault}`;
}

function isBlank(line: Buffer | null): boolean {
  return line !== null && line.every((byte) => byte <= 0x20);
}
