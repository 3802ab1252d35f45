import { claimsToBeRetry, retryKey, type ClientCall } from './client-call.js';
import { fingerprint } from './fingerprint.js';
import { inputRequiredIn, isModern } from './generations.js';
import type { LocalTask, LocalTasks } from './local-tasks.js';
import { isObject, type Message } from './messages.js';
import { recordNote, type Input, type RecordedCall, type Recorder } from './recorded-call.js';

/** The input that a call begins with, if its first request claims to be a retry. */
export function firstInput(params: Message): Input | undefined {
  if (!claimsToBeRetry(params)) return undefined;
  const { inputResponses, requestState } = params;
  return { inputResponses: inputResponses ?? {}, ...(requestState !== undefined && { requestState }) };
}

/** Takes the client through the rounds of recorded calls, in the server's place. */
export class Replayer {
  /** In the first releases' recordings, a retry is a call of its own, without its input. These retries are due. */
  readonly #separateRetries = new Set<string>();

  constructor(
    private readonly recorder: Recorder,
    private readonly tasks: LocalTasks,
  ) {}

  async replay(call: ClientCall, recorded: RecordedCall): Promise<void> {
    const isSeparate = claimsToBeRetry(call.params) && this.#separateRetries.has(retryKey(call.params));
    let given = isSeparate ? undefined : firstInput(call.params);
    let task: LocalTask | undefined;
    for (;;) {
      const round = await recorded.next();
      if ('inputResponses' in round) {
        this.#compare(call, given ?? inputOf(await task?.input()), round);
        given = undefined;
        continue;
      }
      this.#compare(call, given, undefined);
      given = undefined;
      if ('answer' in round) {
        const asked = inputRequiredIn(round.answer);
        if (asked) this.#separateRetries.add(retryKey({ ...call.params, requestState: asked.requestState }));
        return task ? task.end(round.answer) : this.tasks.finish(call, round.answer);
      }
      if ('inputRequired' in round) {
        given = inputOf(await call.ask(round.inputRequired));
        continue;
      }
      if (task === undefined && call.profile.takesTask) {
        task = this.tasks.create(call);
        call.reply(task.handle(round.task));
      }
      const { inputRequests } = round.task;
      if (isObject(inputRequests) && !(task && isModern(call.params))) {
        given = inputOf(await call.ask({ inputRequests }));
      } else {
        task?.show(round.task);
        await task?.asked();
      }
    }
  }

  /** The run copies a call's rounds from the recording, so only a note can make other input show as drift. */
  #compare(call: ClientCall, given: Input | undefined, recorded: Input | undefined): void {
    if (given === recorded) return;
    if (given && recorded && this.#asStored(given) === this.#asStored(recorded)) return;
    recordNote(this.recorder, 'user', { tool: call.params.name, ...(given ?? { inputResponses: null }) });
  }

  #asStored(input: Input): string {
    return fingerprint(this.recorder.capturer.describe(input, { part: 'output' }));
  }
}

function inputOf(inputResponses: unknown): Input | undefined {
  return inputResponses === undefined ? undefined : { inputResponses };
}
