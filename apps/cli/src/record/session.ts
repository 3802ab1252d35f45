import type { Readable } from 'node:stream';
import type { Run } from '#recorder';
import { describeFailure } from '../output/failure.js';
import { readLines } from './lines.js';
import { McpProxy } from './proxy.js';
import type { ServerProcess } from './server-process.js';
import { within } from './within.js';

/** For answers that are still to come when one side has left. A signal cuts it short. */
const GRACE_MS = 5000;

export interface SessionEnd {
  /** What went wrong, if the session did not end as MCP means it to. */
  readonly trouble?: string;
  /** Resolves when the server's last line has been passed on. */
  readonly drained: Promise<unknown>;
}

/** Passes messages until a side leaves or a signal comes. After it, no call is open. */
export async function runSession(
  run: Run,
  server: ServerProcess,
  signalled: Promise<string>,
): Promise<SessionEnd> {
  const { stdin, stdout } = server.child;
  const proxy = new McpProxy(run, process.stdout, stdin);
  let trouble: string | undefined;
  const pump = async (input: Readable, take: (line: Buffer | null) => Promise<void>): Promise<void> => {
    try {
      for await (const line of readLines(input)) await take(line);
    } catch (error) {
      trouble ??= describeFailure(error).message;
    }
  };
  const drained = pump(stdout, (line) => proxy.fromServer(line));

  const clientLeft = pump(process.stdin, (line) => proxy.fromClient(line)).then(async () => {
    stdin.end();
    await within(GRACE_MS, proxy.idle());
    return 'the client closed its input';
  });
  const serverLeft = Promise.race([server.exited, drained]).then(async () => {
    // A child of the server may keep its output open, and a server may close that and live on.
    let failure: string | undefined;
    await within(GRACE_MS, Promise.all([drained, server.exited.then((how) => (failure = how))]));
    return { failure };
  });

  const end = await Promise.race([
    signalled.then((signal) => `holdfast got ${signal}`),
    clientLeft,
    serverLeft,
  ]);
  const cause = typeof end === 'string' ? end : `the server ${end.failure ?? 'ended'}`;
  proxy.close(`${cause} before the call was answered`);
  return { trouble: typeof end === 'object' && end.failure ? cause : trouble, drained };
}
