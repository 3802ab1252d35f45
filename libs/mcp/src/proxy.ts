import type { Writable } from 'node:stream';
import type { Run } from '#recorder';
import { writeLine } from './lines.js';
import {
  answerOf,
  CALL,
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
  type Answer,
  type Message,
  type Reading,
  type RequestId,
} from './messages.js';
import { RecordedCall } from './recorded-call.js';
import { answerInTask, LocalTasks, taskStartedBy } from './tasks.js';

interface Request {
  readonly id: RequestId;
  readonly method: unknown;
  readonly taskId?: unknown;
  call?: RecordedCall;
}

/** Stands between an MCP client and its server. A tool call passes, and so does its result, only by way of the record. */
export class McpProxy {
  readonly #requests = new OpenRequests();
  /** Those that the client has not given up. */
  readonly #awaited = new Set<Request>();
  /** Calls that the server answered with a task, by the task's id. */
  readonly #serverTasks = new Map<unknown, RecordedCall>();
  readonly #localTasks = new LocalTasks();
  #onIdle = (): void => {};
  #closed = false;

  constructor(
    private readonly run: Run,
    private readonly client: Writable,
    private readonly server: Writable,
    private readonly warn: (message: string) => void,
  ) {}

  /** Give it the next line only when this has resolved. That keeps their order. */
  async fromClient(line: Buffer | null): Promise<void> {
    if (this.#closed || isBlank(line)) return;
    const reading = readClientLine(line);
    const fault = reading.fault ?? this.#reusedId(reading);
    if (fault !== undefined) return this.#refuse(reading, fault);

    const first = reading.messages[0]!;
    if (isRequest(first) && !reading.batch) {
      if (first.method === CALL) return this.#call(first.id, first.params as Message, line!);
      const answer = this.#localTasks.answer(first);
      if (answer !== undefined) return this.#reply(first.id, answer);
    }
    for (const message of reading.messages) {
      const { method, params } = message;
      if (isRequest(message)) this.#open({ id: message.id, method, taskId: memberOf(params, 'taskId') });
      else if (method === 'notifications/cancelled') this.#cancel(params);
    }
    await writeLine(this.server, line!);
  }

  async fromServer(line: Buffer | null): Promise<void> {
    if (isBlank(line)) return;
    const reading = readServerLine(line);
    const { messages, batch, fault } = reading;
    if (fault !== undefined) this.warn(withheld(fault));
    // There is no telling whose answer it was.
    if (line === null) return this.#failCalls(withheld(fault!));

    const passing: Message[] = [];
    for (const message of messages) {
      const given = await this.#forClient(message, reading);
      if (given !== undefined) passing.push(given);
    }
    if (passing.length === 0) return;
    const untouched = messages.every((message, i) => message === passing[i]);
    await writeLine(this.client, untouched ? line : formatLine(batch ? passing : passing[0]!));
  }

  /** Resolves when the client awaits no answer. */
  idle(): Promise<void> {
    return this.#awaited.size === 0 ? Promise.resolve() : new Promise((resolve) => (this.#onIdle = resolve));
  }

  /** Takes no more from the client, and ends each open call with `cause`, in the record and for the client. */
  close(cause: string): void {
    this.#closed = true;
    this.#failCalls(cause);
    for (const call of this.#serverTasks.values()) call.abandon(cause);
  }

  async #call(id: RequestId, params: Message, line: Buffer): Promise<void> {
    const request = { id, method: CALL, call: new RecordedCall(this.run, params, this.warn) };
    this.#open(request);
    const answer = await request.call.gated;
    if (!this.#awaited.has(request)) return;
    if (answer === undefined) return writeLine(this.server, line);
    this.#forget(request);
    const result = memberOf(answer, 'result');
    await this.#reply(
      id,
      isObject(params.task) && isObject(result) ? this.#localTasks.create(result) : answer,
    );
  }

  /** What the client gets for this message of the server's: itself, another, or nothing. */
  async #forClient(message: Message, { fault, ambiguous }: Reading): Promise<Message | undefined> {
    const { id, method, params } = message;
    const request = method === undefined && isRequestId(id) ? this.#requests.answeredBy(id) : undefined;
    if (request === undefined) {
      if (fault !== undefined) return undefined;
      const lost =
        method === 'notifications/tasks' &&
        (await this.#endTask(memberOf(params, 'taskId'), answerInTask(params)));
      return lost ? undefined : message;
    }
    this.#requests.delete(request);
    // The record says that the client got no result, so it gets none.
    if (request.method === CALL && request.call === undefined) return undefined;
    const { call } = request;
    request.call = undefined;
    const answer = fault === undefined ? answerOf(message) : rpcError(withheld(fault));
    const recorded = call !== undefined || this.#serverTasks.has(request.taskId);
    const lost = await (call ? this.#answerCall(call, answer) : this.#answerAboutTask(request, answer));
    this.#release(request);
    // Of a result that can be read in two ways, the client gets the one that was recorded.
    const rewritten = lost !== undefined || fault !== undefined || (recorded && ambiguous);
    return rewritten ? response(request.id, lost ?? answer) : message;
  }

  async #answerCall(call: RecordedCall, answer: Answer): Promise<Answer | undefined> {
    const taskId = taskStartedBy(answer);
    if (taskId === undefined || this.#serverTasks.has(taskId)) return call.settle(answer);
    this.#serverTasks.set(taskId, call);
    return undefined;
  }

  #answerAboutTask({ method, taskId }: Request, answer: Answer): Promise<Answer | undefined> {
    return this.#endTask(
      taskId,
      method === 'tasks/result' ? answer : answerInTask(memberOf(answer, 'result')),
    );
  }

  async #endTask(taskId: unknown, answer: Answer | undefined): Promise<Answer | undefined> {
    const call = this.#serverTasks.get(taskId);
    if (call === undefined || answer === undefined) return undefined;
    const lost = await call.settle(answer);
    if (lost === undefined) this.#serverTasks.delete(taskId);
    return lost;
  }

  #cancel(params: unknown): void {
    const id = memberOf(params, 'requestId');
    const request = isRequestId(id) ? this.#requests.get(id) : undefined;
    const reason = memberOf(params, 'reason');
    if (request)
      this.#abandon(request, `cancelled by the client${typeof reason === 'string' ? `: ${reason}` : ''}`);
  }

  #failCalls(cause: string): void {
    for (const request of this.#awaited) {
      if (request.call === undefined) continue;
      void this.#reply(request.id, rpcError(cause));
      this.#abandon(request, cause);
    }
  }

  /** The request keeps its id, since an answer may still come. */
  #abandon(request: Request, cause: string): void {
    request.call?.abandon(cause);
    request.call = undefined;
    this.#release(request);
  }

  #reusedId({ messages }: Reading): string | undefined {
    const reused = messages.filter(isRequest).some(({ id }) => this.#requests.get(id) !== undefined);
    return reused ? 'its id is that of a request which the server has not answered' : undefined;
  }

  async #refuse({ messages, batch }: Reading, fault: string): Promise<void> {
    const cause = `did not pass a line on to the server, because ${fault}`;
    this.warn(cause);
    if (messages.length === 0) return this.#reply(null, rpcError(cause, RpcCode.parseError));
    const answer = rpcError(cause, RpcCode.invalidRequest);
    // An error under a reused id would be taken for the answer to the earlier request.
    const replies = messages
      .filter(isRequest)
      .map(({ id }) => response(this.#requests.get(id) === undefined ? id : null, answer));
    if (replies.length > 0) await writeLine(this.client, formatLine(batch ? replies : replies[0]!));
  }

  #reply(id: RequestId | null, answer: Answer): Promise<void> {
    return writeLine(this.client, formatLine(response(id, answer)));
  }

  #open(request: Request): void {
    this.#requests.add(request);
    // It is never answered while it lasts.
    if (request.method !== 'subscriptions/listen') this.#awaited.add(request);
  }

  #forget(request: Request): void {
    this.#requests.delete(request);
    this.#release(request);
  }

  #release(request: Request): void {
    this.#awaited.delete(request);
    if (this.#awaited.size === 0) this.#onIdle();
  }
}

function withheld(fault: string): string {
  return `withheld a line from the server, because ${fault}`;
}

function isBlank(line: Buffer | null): boolean {
  return line !== null && line.every((byte) => byte <= 0x20);
}

/** The client's requests that await an answer. The server's own requests have ids of their own, and are not here. */
class OpenRequests {
  /** Grouped as a lenient peer reads ids, to which 7 and "7" are one, and so are 2^53 and 2^53 + 1. */
  readonly #groups = new Map<number | string, Request[]>();

  add(request: Request): void {
    const key = groupOf(request.id);
    this.#groups.set(key, [...(this.#groups.get(key) ?? []), request]);
  }

  get(id: RequestId): Request | undefined {
    return this.#groups.get(groupOf(id))?.find((request) => request.id === id);
  }

  /** The request that a client may take a response with this id to answer. */
  answeredBy(id: RequestId): Request | undefined {
    return this.get(id) ?? this.#groups.get(groupOf(id))?.[0];
  }

  delete(request: Request): void {
    const key = groupOf(request.id);
    const others = this.#groups.get(key)?.filter((other) => other !== request);
    if (others?.length) this.#groups.set(key, others);
    else this.#groups.delete(key);
  }
}

function groupOf(id: RequestId): number | string {
  return Number.isNaN(Number(id)) ? String(id) : Number(id);
}
