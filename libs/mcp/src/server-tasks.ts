// A call may be answered with a task, whose result is fetched later: by tasks/result in MCP 2025-11-25,
// and inside the task's state in the extension that replaced it.
import { fingerprint } from './fingerprint.js';
import { answerOf, isObject, memberOf, toolError, type Answer, type Message } from './messages.js';
import type { Request } from './open-requests.js';
import { recordNote, type RecordedCall, type Recorder } from './recorded-call.js';

/** Ended tasks whose answer is known, so that a client that asks again adds nothing to the record. */
const MAX_REMEMBERED = 10_000;
const NOTIFICATIONS: readonly unknown[] = ['notifications/tasks', 'notifications/tasks/status'];

interface Task {
  readonly call: RecordedCall;
  /** Its result comes only by tasks/result, even after a failure. */
  readonly isFetched: boolean;
  /** The fingerprint of the last state that was recorded. */
  recorded?: string;
  /** Its last state, once it has ended, while the client has not fetched the result. */
  ended?: Message;
}

/** Sees that all which the client learns of a task's outcome, or puts into it, is in the record first. */
export class ServerTasks {
  readonly #open = new Map<unknown, Task>();
  /** Those with no round in the record. One made with nothing else going on needs none to be replayed. */
  readonly #unrecorded = new Set<Task>();
  readonly #answered = new Map<unknown, string>();

  constructor(private readonly recorder: Recorder) {}

  /** Takes the call over, if `answer` is a new task. As in RecordedCall, these promises give the error for a failed record. */
  start(
    call: RecordedCall,
    params: Message,
    answer: Answer,
    overlaps: boolean,
  ): Promise<Answer | undefined> | undefined {
    const result = memberOf(answer, 'result');
    if (!isObject(result)) return undefined;
    const isFetched = result.resultType !== 'task';
    const state = isFetched ? result.task : result;
    const { content, structuredContent } = result;
    const hasContent = (content ?? structuredContent) !== undefined;
    // A client that asked for no task would take this for the tool's result.
    if (isFetched && hasContent && !isObject(params.task)) return undefined;
    if (!isObject(state) || typeof state.taskId !== 'string' || this.#open.has(state.taskId))
      return undefined;

    const task = { call, isFetched };
    this.#open.set(state.taskId, task);
    this.#unrecorded.add(task);
    const first =
      hasContent || overlaps ? this.#add(task, { status: 'working', content, structuredContent }) : undefined;
    return firstLost([first, this.#state(state.taskId, state)]);
  }

  /** Await it before another call starts: a replay must then hand out these tasks ahead of their results. */
  async overlap(): Promise<void> {
    for (const task of this.#unrecorded) await this.#add(task, { status: 'working' });
  }

  /** For a request of the client's, before the server gets it. */
  async request({ method, params: { taskId, inputResponses = {} } }: Request): Promise<Answer | undefined> {
    if (method !== 'tasks/update') return undefined;
    const task = this.#open.get(taskId);
    if (task === undefined) return recordNote(this.recorder, 'user', { taskId, inputResponses });
    return firstLost([
      this.#unrecorded.has(task) ? this.#add(task, { status: 'working' }) : undefined,
      task.call.add({ inputResponses }),
    ]);
  }

  /** For the server's answer to a request, before the client gets it; undefined if it is not about tasks. */
  answer({ method, params: { taskId } }: Request, answer: Answer): Promise<Answer | undefined> | undefined {
    if (typeof method !== 'string' || !method.startsWith('tasks/')) return undefined;
    if (method === 'tasks/result') return this.#end(taskId, answer);
    const result = memberOf(answer, 'result');
    const listed = memberOf(result, 'tasks');
    if (method !== 'tasks/list' || !Array.isArray(listed)) return this.#state(taskId, result);
    return firstLost(listed.map((state) => this.#state(memberOf(state, 'taskId'), state)));
  }

  /** The same for a notification of the server's. */
  notification({ method, params }: Message): Promise<Answer | undefined> | undefined {
    return NOTIFICATIONS.includes(method) ? this.#state(memberOf(params, 'taskId'), params) : undefined;
  }

  /** Ends each call with what the client knows of its task. */
  close(cause: string): void {
    for (const [taskId, { call, ended }] of this.#open) {
      if (ended === undefined) call.abandon(cause);
      else if (ended.status === 'completed')
        call.abandon('its task completed, but the client did not fetch the result');
      else void this.#end(taskId, failureIn(ended));
    }
  }

  async #state(taskId: unknown, state: unknown): Promise<Answer | undefined> {
    if (!isObject(state)) return undefined;
    const { status, statusMessage, inputRequests } = state;
    if (isObject(state.result ?? state.error)) return this.#end(taskId, answerOf(state));
    const task = this.#open.get(taskId);
    if (task === undefined) return undefined;
    if (status === 'completed') task.ended = { status };
    if (status !== 'failed' && status !== 'cancelled')
      return isObject(inputRequests) ? this.#add(task, { status, inputRequests }) : undefined;

    task.ended = { status, statusMessage };
    if (task.isFetched) return this.#add(task, task.ended);
    const last = this.#unrecorded.has(task) ? undefined : this.#add(task, task.ended);
    return firstLost([last, this.#end(taskId, failureIn(state))]);
  }

  async #add(task: Task, members: Message): Promise<Answer | undefined> {
    const state = Object.fromEntries(Object.entries(members).filter(([, value]) => value !== undefined));
    const before = task.recorded;
    task.recorded = fingerprint(state);
    this.#unrecorded.delete(task);
    return task.recorded === before ? undefined : task.call.add({ task: state });
  }

  async #end(taskId: unknown, answer: Answer): Promise<Answer | undefined> {
    const task = this.#open.get(taskId);
    const print = fingerprint(answer);
    if (task === undefined && this.#answered.get(taskId) === print) return undefined;
    if (task) this.#unrecorded.delete(task);
    // With no call, it is another answer than the recorded one, or the task of a cancelled call or an earlier run.
    const lost = task
      ? await task.call.settle(answer)
      : recordNote(this.recorder, 'tool', { taskId, ...answer });
    if (lost !== undefined) return lost;
    this.#open.delete(taskId);
    this.#answered.set(taskId, print);
    if (this.#answered.size > MAX_REMEMBERED) this.#answered.delete(this.#answered.keys().next().value);
    return undefined;
  }
}

function failureIn({ status, statusMessage }: Message): Answer {
  return {
    result: toolError(
      `task ${status as string}${typeof statusMessage === 'string' ? `: ${statusMessage}` : ''}`,
    ),
  };
}

async function firstLost(records: (Promise<Answer | undefined> | undefined)[]): Promise<Answer | undefined> {
  return (await Promise.all(records.filter((record) => record !== undefined))).find(Boolean);
}
