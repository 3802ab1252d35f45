// A call may be answered with a task, whose result is fetched later: by tasks/result in MCP 2025-11-25,
// and inside the task's state in the extension that replaced it.
import { randomUUID } from 'node:crypto';
import { answerOf, isObject, memberOf, toolError, type Answer, type Message } from './messages.js';

/** The id of the task that a call was answered with, if it was. */
export function taskStartedBy(answer: Answer): string | undefined {
  const result = memberOf(answer, 'result');
  // A client would take it for the tool's result, so it is recorded as that.
  if ((memberOf(result, 'content') ?? memberOf(result, 'structuredContent')) !== undefined) return undefined;
  const task = memberOf(result, 'resultType') === 'task' ? result : memberOf(result, 'task');
  const taskId = memberOf(task, 'taskId');
  return typeof taskId === 'string' ? taskId : undefined;
}

/** The call's answer, if this state of its task gives one. */
export function answerInTask(task: unknown): Answer | undefined {
  if (!isObject(task)) return undefined;
  const { status, statusMessage, result, error } = task;
  const failed = status === 'failed' || status === 'cancelled';
  if ((failed || status === 'completed') && isObject(result ?? error)) return answerOf(task);
  // Clients do not fetch the result of such a task.
  if (!failed) return undefined;
  return {
    result: toolError(`task ${status}${typeof statusMessage === 'string' ? `: ${statusMessage}` : ''}`),
  };
}

const MAX_LOCAL_TASKS = 1000;

/** Tasks for calls that asked for one but never reached the server, being refused or replayed. They are born complete. */
export class LocalTasks {
  readonly #tasks = new Map<unknown, { readonly task: Message; readonly result: Message }>();

  /** The answer is a tool result too, for a client that takes either. */
  create(toolResult: Message): Answer {
    const [taskId, now] = [randomUUID(), new Date().toISOString()];
    const task = { taskId, status: 'completed', createdAt: now, lastUpdatedAt: now, ttl: null };
    const _meta = { ...(toolResult._meta as Message), 'io.modelcontextprotocol/related-task': { taskId } };
    this.#tasks.set(taskId, { task, result: { ...toolResult, _meta } });
    if (this.#tasks.size > MAX_LOCAL_TASKS) this.#tasks.delete(this.#tasks.keys().next().value);
    return { result: { ...toolResult, task } };
  }

  answer({ method, params }: Message): Answer | undefined {
    const known = this.#tasks.get(memberOf(params, 'taskId'));
    if (known === undefined) return undefined;
    if (method === 'tasks/get') return { result: known.task };
    return method === 'tasks/result' ? { result: known.result } : undefined;
  }
}
