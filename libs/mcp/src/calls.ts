import { askApproval, withoutStaleApproval } from './approval.js';
import { ClientCall, Retries, type CallRequest } from './client-call.js';
import type { Client } from './client.js';
import { inputRequiredIn, isModern } from './generations.js';
import { LocalTasks } from './local-tasks.js';
import { rpcError, type Answer } from './messages.js';
import type { Request } from './open-requests.js';
import { RecordedCall, type Input, type Recorder } from './recorded-call.js';
import { firstInput, Replayer } from './replayed-call.js';
import type { ServerQueue } from './server-queue.js';
import { ServerTasks } from './server-tasks.js';

interface Entry {
  readonly recorded: RecordedCall;
  /** Another call was open at some time while this one was. */
  readonly overlaps: () => boolean;
}

/** Takes each tool call from its request, through the gate and the server, to its answer. */
export class Calls {
  readonly serverTasks: ServerTasks;
  readonly localTasks = new LocalTasks();
  readonly #open = new Map<ClientCall, Entry>();
  readonly #callOf = new WeakMap<Request, ClientCall>();
  readonly #retries = new Retries();
  readonly #replayer?: Replayer;
  #started = 0;

  constructor(
    private readonly recorder: Recorder,
    private readonly client: Client,
    private readonly server: ServerQueue,
    isReplay: boolean,
  ) {
    this.serverTasks = new ServerTasks(recorder);
    if (isReplay) this.#replayer = new Replayer(recorder, this.localTasks);
  }

  /** Returns at once: a call may wait for its mark, its approval or its turn. */
  request(request: CallRequest): void {
    request.isHeld = true;
    if (!this.#replayer) request.place = this.server.reserve(request.line.length);
    const retried = this.#retries.claim(request);
    if (!retried) request = withoutStaleApproval(request);
    this.client.requests.add(request);
    this.#callOf.set(request, retried ?? this.#start(request));
  }

  /** Whether the server's answer to this request is still wanted. */
  awaits(request: Request): boolean {
    return this.#callOf.get(request)?.request === request;
  }

  /** Records the server's answer to a request that `awaits` one. Gives the error for the client if that fails. */
  async answer(request: Request, answer: Answer): Promise<Answer | undefined> {
    const call = this.#callOf.get(request)!;
    const { recorded, overlaps } = this.#open.get(call)!;
    call.takeRequest();
    const inputRequired = isModern(request.params) ? inputRequiredIn(answer) : undefined;
    if (inputRequired === undefined)
      return this.serverTasks.start(recorded, request.params, answer, overlaps()) ?? recorded.settle(answer);
    const lost = await recorded.add({ inputRequired });
    if (lost === undefined)
      void call
        .retried(inputRequired)
        .then((inputResponses) => this.#send(call, recorded, { inputResponses }));
    return lost;
  }

  cancel(request: Request, cause: string): void {
    if (this.awaits(request)) this.#callOf.get(request)!.stop(cause);
  }

  /** Ends the call of a request that the server will not answer. */
  fail(request: Request, cause: string): void {
    if (this.awaits(request)) fail(this.#callOf.get(request)!, cause);
  }

  /** Ends the calls whose answer the server owes. */
  failSent(cause: string): void {
    for (const call of this.#open.keys()) if (call.request?.isHeld === false) fail(call, cause);
  }

  /** Ends every call with `cause`, in the record and for the client. */
  close(cause: string): void {
    this.serverTasks.close(cause);
    for (const call of this.#open.keys()) fail(call, cause);
  }

  #start(request: CallRequest): ClientCall {
    const call = new ClientCall(request, this.client, this.#retries);
    const [number, wasAlone] = [++this.#started, this.#open.size === 0];
    const approve = call.profile.canElicit ? askApproval.bind(undefined, call) : undefined;
    const recorded = new RecordedCall(this.recorder, call.params, approve);
    this.#open.set(call, { recorded, overlaps: () => !wasAlone || this.#started > number });
    void recorded.ended.then(() => this.#open.delete(call));
    void (this.#replayer?.replay(call, recorded) ?? this.#pass(call, recorded));
    return call;
  }

  async #pass(call: ClientCall, recorded: RecordedCall): Promise<void> {
    call.stopped.addEventListener('abort', () => recorded.abandon(call.stopped.reason as string));
    const refusal = await recorded.gated;
    if (refusal === undefined) await this.#send(call, recorded, firstInput(call.params));
    else this.localTasks.finish(call, refusal);
  }

  async #send(call: ClientCall, recorded: RecordedCall, input: Input | undefined): Promise<void> {
    const lost = input && call.request && (await recorded.add(input));
    if (lost) return call.reply(lost);
    const { request } = call;
    if (request === undefined) return;
    request.isHeld = false;
    (request.place ?? this.server.reserve(0))(request.line);
  }
}

function fail(call: ClientCall, cause: string): void {
  call.reply(rpcError(cause));
  call.stop(cause);
}
