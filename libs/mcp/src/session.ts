import type { Readable, Writable } from 'node:stream';
import { loadPolicy, type Run } from '#recorder';
import { MAX_LINE_BYTES, readLines, writeLine } from './lines.js';
import { McpProxy } from './proxy.js';
import { startRunInFolder, type RunSettings } from './run-folder.js';
import { ServerProcess, waitAtMost } from './server-process.js';

/** For answers that are still to come when one side has left. A signal cuts it short. */
const GRACE_MS = 5000;
/** How long a client that has stopped reading may keep the last lines waiting. */
const FLUSH_MS = 5000;

interface SessionOptions {
  /** The server's program, and its arguments. */
  readonly command: readonly string[];
  readonly client: { readonly input: Readable; readonly output: Writable };
  readonly run: RunSettings;
  /** Is told of each line that did not pass, and each answer that could not be recorded. */
  readonly warn: (message: string) => void;
}

/** Both are undefined if the session ended as MCP means it to. */
interface SessionEnd {
  /** Such as "the server exited with status 1". */
  readonly serverFailure?: string;
  /** The first that was thrown while lines were read or passed on. */
  readonly error?: unknown;
}

/** One MCP server on stdio, its client, and the run that records their tool calls. It takes over the process's signals. */
export class McpSession {
  /** Resolves when the server's last line has been passed on. */
  #drained: Promise<void> = Promise.resolve();

  private constructor(
    readonly run: Run,
    readonly folder: string,
    private readonly server: ServerProcess,
    private readonly signalled: Promise<string>,
    private readonly options: SessionOptions,
  ) {}

  /** Starts the server before the run, since a mistyped command would leave the run open in the log for ever. */
  static async start(options: SessionOptions): Promise<McpSession> {
    const { policy: policyFile, replay } = options.run;
    const policy = policyFile === undefined ? undefined : await loadPolicy(policyFile);
    // Every further signal is ignored: a client sends SIGTERM to a seal that is under way.
    const signalled = new Promise<string>((resolve) => {
      for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, resolve);
    });
    const [program, ...args] = options.command;
    const server = await ServerProcess.start(program!, args);
    try {
      const agent = replay === undefined ? 'mcp' : undefined;
      const { run, folder } = await startRunInFolder({ ...options.run, agent }, policy);
      return new McpSession(run, folder, server, signalled, options);
    } catch (error) {
      await server.stop(Promise.resolve());
      throw error;
    }
  }

  /** Passes messages until a side leaves or a signal comes. After it, no call is open and the run can be sealed. */
  async relay(): Promise<SessionEnd> {
    const { server } = this;
    const { client, warn } = this.options;
    const { stdin, stdout } = server.child;
    const proxy = new McpProxy(this.run, client.output, stdin, warn);
    let error: unknown;
    const forward = async (input: Readable, take: (line: Buffer | null) => Promise<void>): Promise<void> => {
      try {
        for await (const line of readLines(input, MAX_LINE_BYTES)) await take(line);
      } catch (thrown) {
        error ??= thrown;
      }
    };
    this.#drained = forward(stdout, (line) => proxy.fromServer(line));

    const clientLeft = forward(client.input, (line) => proxy.fromClient(line)).then(async () => {
      stdin.end();
      await waitAtMost(GRACE_MS, proxy.idle());
      return 'the client closed its input';
    });
    const serverLeft = Promise.race([server.exited, this.#drained]).then(async () => {
      // A child of the server may keep its output open, and a server may close that and live on.
      let failure: string | undefined;
      await waitAtMost(GRACE_MS, Promise.all([this.#drained, server.exited.then((how) => (failure = how))]));
      return { failure };
    });

    const end = await Promise.race([
      this.signalled.then((signal) => `holdfast got ${signal}`),
      clientLeft,
      serverLeft,
    ]);
    const cause = typeof end === 'string' ? end : `the server ${end.failure ?? 'ended'}`;
    proxy.close(`${cause} before the call was answered`);
    return typeof end === 'object' && end.failure ? { serverFailure: cause } : { error };
  }

  stopServer(): Promise<void> {
    return this.server.stop(this.signalled);
  }

  /** Waits, but not for long, until the client has read its last lines and all that was written to `stderr`. */
  async flush(stderr: Writable): Promise<void> {
    const outputs = [this.options.client.output, stderr];
    const flushed = this.#drained.then(() => Promise.all(outputs.map((output) => writeLine(output, ''))));
    await waitAtMost(FLUSH_MS, flushed, this.signalled);
  }
}
