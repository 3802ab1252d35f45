// How a tools/call and its answer are kept in a bundle, and read from one. Bundles keep these spellings for ever.
import { RefusedError, ToolError, type Run } from '#recorder';
import { isObject, memberOf, rpcError, toolError, type Answer, type Message } from './messages.js';
import { formatWireJson, parseWireJson } from './wire-json.js';

const RPC_ERROR = 'JSON-RPC error ';

/** One call on its way through the gate, the server and the record. */
export class RecordedCall {
  /** Resolves once the call may go to the server, or else with the answer that takes the server's place. */
  readonly gated: Promise<Answer | undefined>;
  readonly #outcome = deferred<Answer | { readonly unanswered: string }>();
  /** What was recorded. It is `lost` if that is not what the server answered. */
  readonly #recorded: Promise<{ answer: Answer; lost?: true }>;

  constructor(run: Run, { name, arguments: args, _meta }: Message, warn: (message: string) => void) {
    const allowed = deferred<undefined>();
    const dispatch = async (): Promise<unknown> => {
      allowed.resolve(undefined);
      const outcome = await this.#outcome.promise;
      if ('result' in outcome) return outcome.result;
      if ('unanswered' in outcome) throw new ToolError('drop', outcome.unanswered);
      throw new ToolError('tool_error', RPC_ERROR + formatWireJson(outcome.error));
    };
    // From MCP 2026-07-28 on, each request names its version and each result its type.
    const typed = memberOf(_meta, 'io.modelcontextprotocol/protocolVersion') !== undefined;
    this.#recorded = run.call(name as string, args ?? {}, dispatch).then(
      (result) => ({ answer: { result } }),
      (thrown: Error) => {
        if (thrown instanceof RefusedError) {
          const text = `Holdfast refused this call, and the tool did not run: ${thrown.reason}`;
          return { answer: { result: { ...(typed && { resultType: 'complete' }), ...toolError(text) } } };
        }
        const error = rpcErrorIn(thrown.message);
        if (error !== undefined) return { answer: { error } };
        warn(`a call of ${name as string} failed: ${thrown.message}`);
        return { answer: rpcError(thrown.message), lost: true };
      },
    );
    this.gated = Promise.race([allowed.promise, this.#recorded.then(({ answer }) => answer)]);
  }

  /** Resolves when the record is written; with the error to give the client if `answer` could not be recorded. */
  async settle(answer: Answer): Promise<Answer | undefined> {
    this.#outcome.resolve(answer);
    const recorded = await this.#recorded;
    return recorded.lost && recorded.answer;
  }

  /** Records that no answer came, unless one has. */
  abandon(cause: string): void {
    this.#outcome.resolve({ unanswered: cause });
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

/** Promise.withResolvers, which Node 20 lacks. */
function deferred<T>(): { promise: Promise<T>; resolve: (value: T) => void } {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((settle) => (resolve = settle));
  return { promise, resolve };
}
