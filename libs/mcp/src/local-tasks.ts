// Tasks for calls that never reach the server, being refused or replayed.
import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { ClientCall } from './client-call.js';
import { inGenerationOf, isModern } from './generations.js';
import { isObject, memberOf, type Answer, type Message } from './messages.js';
import type { Request } from './open-requests.js';
import { deferred, Inbox } from './waiting.js';

const MAX_LOCAL_TASKS = 1000;
const POLL_INTERVAL_MS = 50;

export class LocalTasks {
  readonly #tasks = new Map<unknown, LocalTask>();

  create(call: ClientCall): LocalTask {
    const task = new LocalTask(call);
    this.#tasks.set(task.id, task);
    if (this.#tasks.size > MAX_LOCAL_TASKS) this.#tasks.delete(this.#tasks.keys().next().value);
    return task;
  }

  /** Gives the client a call's answer: in a task that is born complete, if it asked for one. */
  finish(call: ClientCall, answer: Answer): void {
    if (!isObject(call.params.task) || !isObject(memberOf(answer, 'result'))) return call.finish(answer);
    const task = this.create(call);
    task.end(answer);
    // It is a tool result too, for a client that takes either.
    const result = memberOf(inGenerationOf(call.params, answer), 'result') as Message;
    call.reply({ result: { ...result, task: task.state } });
  }

  /** Undefined if the request is not about one of these. */
  answer(request: Request): Promise<Answer> | undefined {
    return String(request.method).startsWith('tasks/')
      ? this.#tasks.get(request.params.taskId)?.answer(request)
      : undefined;
  }
}

export class LocalTask {
  readonly id = randomUUID();
  readonly #createdAt = new Date().toISOString();
  readonly #isModern: boolean;
  readonly #inputs = new Inbox<unknown>();
  readonly #ended = deferred<Answer>();
  #asked = deferred();
  /** A tasks/result has come, after which the client need not ask again. */
  #isAwaited = false;
  #state: Message = { status: 'working' };

  constructor(private readonly call: ClientCall) {
    this.#isModern = isModern(call.params);
    call.stopped.addEventListener('abort', () => {
      this.#inputs.put(undefined);
      this.#asked.resolve();
    });
  }

  get state(): Message {
    const timing = this.#isModern
      ? { ttlMs: null, pollIntervalMs: POLL_INTERVAL_MS }
      : { ttl: null, pollInterval: POLL_INTERVAL_MS };
    const times = { createdAt: this.#createdAt, lastUpdatedAt: this.#createdAt };
    return { taskId: this.id, ...times, ...timing, ...this.#state };
  }

  /** The answer to the call that started it. */
  handle({ content, structuredContent }: Message): Answer {
    const task = this.#isModern ? { resultType: 'task', ...this.state } : { task: this.state };
    return { result: { content, structuredContent, ...task } };
  }

  show({ status, statusMessage, inputRequests }: Message): void {
    this.#state = { status, statusMessage, inputRequests };
  }

  /** Resolves when the client next asks about it. */
  async asked(): Promise<void> {
    if (!this.call.stopped.aborted && !this.#isAwaited) await (this.#asked = deferred()).promise;
  }

  /** The responses of the client's next update; nothing if it gives the task up instead. */
  async input(): Promise<unknown> {
    return this.call.stopped.aborted ? undefined : this.#inputs.take();
  }

  end(recorded: Answer): void {
    const answer = inGenerationOf(this.call.params, recorded);
    this.#ended.resolve(answer);
    if (this.#state.status === 'failed' || this.#state.status === 'cancelled') return;
    this.#state = { status: 'result' in answer ? 'completed' : 'failed', ...(this.#isModern && answer) };
  }

  async answer({ method, params }: Request): Promise<Answer> {
    const state = this.state;
    if (method === 'tasks/update') {
      this.#inputs.put(params.inputResponses ?? {});
      this.#state = stateAfterInput(this.#state, params.inputResponses);
    }
    if (method === 'tasks/cancel') this.#inputs.put(undefined);
    this.#asked.resolve();
    if (method === 'tasks/result') return this.#result();
    await nextTurn();
    // The client sees each question and failure, even one that the record has moved on from.
    const shown = method === 'tasks/get' && state.status !== 'working' ? state : this.state;
    if (!this.#isModern) return { result: shown };
    return { result: { resultType: 'complete', ...(method === 'tasks/get' && shown) } };
  }

  async #result(): Promise<Answer> {
    this.#isAwaited = true;
    const answer = await this.#ended.promise;
    const result = memberOf(answer, 'result');
    if (!isObject(result)) return answer;
    const _meta = {
      ...(result._meta as Message),
      'io.modelcontextprotocol/related-task': { taskId: this.id },
    };
    return { result: { ...result, _meta } };
  }
}

function stateAfterInput(state: Message, responses: unknown): Message {
  if (!isObject(state.inputRequests)) return state;
  const open = Object.entries(state.inputRequests).filter(([key]) => memberOf(responses, key) === undefined);
  return open.length === 0 ? { status: 'working' } : { ...state, inputRequests: Object.fromEntries(open) };
}
