// How a tools/call and its answer are kept in a bundle, and read from one. Bundles keep these spellings for ever.
import {
  formatWireJson,
  parseWireJson,
  RecorderError,
  RefusedError,
  ToolError,
  type Approver,
  type Capturer,
  type OwnRun,
} from '#recorder';
import { isModern } from './generations.js';
import { isObject, memberOf, rpcError, toolError, type Answer, type Message } from './messages.js';
import { deferred, Inbox } from './waiting.js';

const RPC_ERROR = 'JSON-RPC error ';
/** The member of a recorded result that lists what came before it. */
const ROUNDS = 'holdfast/rounds';

export interface Input {
  readonly inputResponses: unknown;
  /** Only if the call began with it. */
  readonly requestState?: unknown;
}

/** What passes between a call's request and its answer. `task` is a state of its task, without id and times. */
export type Round = Input | { readonly inputRequired: Message } | { readonly task: Message };

/** What was recorded as a call's answer. It is `lost` if that is not what the server answered. */
export interface End {
  readonly answer: Answer;
  readonly lost?: true;
}

type Chunk = Round | { readonly result: unknown };

export interface Recorder {
  readonly run: OwnRun;
  /** Has the run's secrets. */
  readonly capturer: Capturer;
  readonly warn: (message: string) => void;
}

/** One call in the record. It is a generator to the run, so it passes the policy once, however many rounds it takes. */
export class RecordedCall {
  /** Resolves once the call may go to the server, or else with the answer that takes the server's place. Not for a replay. */
  readonly gated: Promise<Answer | undefined>;
  readonly #allowed = deferred<undefined>();
  readonly #inbox = new Inbox<Chunk | ToolError>();
  #chunks?: AsyncIterator<Chunk>;
  readonly #ended = deferred();
  #last: Promise<Round | End>;
  #isFirst = true;
  #isEnding = false;

  constructor(
    private readonly recorder: Recorder,
    private readonly params: Message,
    private readonly approve: Approver | undefined,
  ) {
    this.#last = this.#read();
    this.gated = Promise.race([this.#allowed.promise, this.#last.then((first) => (first as End).answer)]);
  }

  get ended(): Promise<void> {
    return this.#ended.promise;
  }

  /** What the record has next; in the end, always the same. */
  next(): Promise<Round | End> {
    if (!this.#isFirst) this.#last = this.#last.then((round) => ('answer' in round ? round : this.#read()));
    this.#isFirst = false;
    return this.#last;
  }

  /** Resolves when the record is written; with the error to give the client if it could not be. */
  add(round: Round): Promise<Answer | undefined> {
    return this.#record(round, false);
  }

  /** As `add`, for the call's answer. */
  settle(answer: Answer): Promise<Answer | undefined> {
    return this.#record('result' in answer ? answer : failureOf(answer.error), true);
  }

  /** Records that no answer came, unless one has. */
  abandon(cause: string): void {
    void this.#record(new ToolError('drop', cause), true);
  }

  async #record(item: Chunk | ToolError, isLast: boolean): Promise<Answer | undefined> {
    if (!this.#isEnding) this.#inbox.put(item);
    this.#isEnding ||= isLast;
    const recorded = await this.next();
    return 'answer' in recorded && recorded.lost ? recorded.answer : undefined;
  }

  #start(): AsyncIterator<Chunk> {
    const { run, capturer } = this.recorder;
    const [inbox, allowed] = [this.#inbox, this.#allowed];
    async function* exchange(_args: unknown): AsyncGenerator<Chunk> {
      allowed.resolve(undefined);
      for (;;) {
        const item = await inbox.take();
        if (item instanceof ToolError) throw item;
        yield recordable(item, capturer);
        if ('result' in item) return;
      }
    }
    const args = this.params.arguments ?? {};
    // The run would store a description of what is too deep, and so let a peer hide a value from the record.
    capturer.store(args, 'arguments');
    const options = {
      arguments: () => args,
      approve: this.approve,
      fold: { join, split },
      // Such a client need never send the retry that has its user's decision.
      mayLeaveApproval: isModern(this.params),
    };
    return run.tool(this.params.name as string, exchange, options)(args);
  }

  async #read(): Promise<Round | End> {
    try {
      const next = await (this.#chunks ??= this.#start()).next();
      if (next.done) throw new Error('the recording has only the size and hash of its result');
      const chunk = next.value;
      if (!('result' in chunk)) return chunk;
      // Only its end puts the call in the chain, and in a replay waits for its turn.
      await this.#chunks.next();
      this.#ended.resolve();
      return { answer: chunk };
    } catch (thrown) {
      this.#ended.resolve();
      return this.#endFor(thrown as Error);
    }
  }

  #endFor(thrown: Error): End {
    if (thrown instanceof RefusedError) {
      const text = `Holdfast refused this call, and the tool did not run: ${thrown.reason}`;
      return { answer: { result: toolError(text) } };
    }
    const error = rpcErrorIn(thrown.message);
    if (error !== undefined) return { answer: { error } };
    // A client keeps warnings in its logs. The message is a hidden value, or may name the members of one.
    const isOfRun = thrown instanceof RecorderError && thrown.code !== 'unrecordable_value';
    const isQuotable = !this.recorder.run.isHidden || isOfRun;
    this.recorder.warn(
      `a call of ${this.params.name as string} failed${isQuotable ? `: ${thrown.message}` : ''}`,
    );
    return { answer: rpcError(thrown.message), lost: true };
  }
}

function recordable(chunk: Chunk, capturer: Capturer): Chunk {
  try {
    capturer.store('result' in chunk ? chunk.result : [[chunk]], 'output');
    return chunk;
  } catch (error) {
    throw unrecordable(error);
  }
}

function failureOf(error: unknown): ToolError {
  try {
    return new ToolError('tool_error', RPC_ERROR + formatWireJson(error));
  } catch (cause) {
    return unrecordable(cause);
  }
}

function unrecordable(cause: unknown): ToolError {
  const { message } = cause as Error;
  return new ToolError('tool_error', `the tool ran, but its result cannot be recorded: ${message}`);
}

/** A call's output is its result, with any rounds as one more member. A result that cannot take that ends the list instead. */
function join(chunks: unknown[]): unknown {
  const rounds = chunks.slice(0, -1);
  const result = memberOf(chunks.at(-1), 'result');
  if (memberOf(result, ROUNDS) !== undefined) return { [ROUNDS]: chunks };
  if (rounds.length === 0) return result;
  return isObject(result) ? { ...result, [ROUNDS]: rounds } : { [ROUNDS]: chunks };
}

function split(output: unknown): unknown[] {
  if (!isObject(output)) return [{ result: output }];
  const { [ROUNDS]: rounds, ...result } = output;
  if (!Array.isArray(rounds) || !rounds.every(isObject)) return [{ result: output }];
  return 'result' in (rounds.at(-1) ?? {}) ? rounds : [...rounds, { result }];
}

/** Something that the server was told or has said, and that belongs to no open call. */
export function recordNote(
  { run, warn }: Recorder,
  role: 'user' | 'tool',
  what: Message,
): Answer | undefined {
  try {
    run.note({ role, action: formatWireJson(what) });
    return undefined;
  } catch (error) {
    const cause = `a message about a task cannot be recorded: ${(error as Error).message}`;
    warn(cause);
    return rpcError(cause);
  }
}

function rpcErrorIn(message: string): Message | undefined {
  if (!message.startsWith(RPC_ERROR)) return undefined;
  try {
    const { value } = parseWireJson(message.slice(RPC_ERROR.length));
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
