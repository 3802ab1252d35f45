import { spawn, type ChildProcessByStdio } from 'node:child_process';
import { once } from 'node:events';
import type { Readable, Writable } from 'node:stream';
import { systemCause } from '#service/reason';
import { McpError } from './errors.js';

/** Each of its two waits is shorter than the two seconds that a client leaves this process for the same step. */
const STOP_STEP_MS = 1500;

export class ServerProcess {
  /** Resolves with how it ended, or with undefined for status 0. */
  readonly exited: Promise<string | undefined>;

  private constructor(readonly child: ChildProcessByStdio<Writable, Readable, null>) {
    this.exited = new Promise((resolve) =>
      child.once('exit', (status, signal) =>
        resolve(
          status === 0 ? undefined : signal ? `was ended by ${signal}` : `exited with status ${status}`,
        ),
      ),
    );
    // A server that has left shows as its exit.
    child.stdin.on('error', () => {});
  }

  static async start(command: string, args: readonly string[]): Promise<ServerProcess> {
    // The server is what is being recorded: with a credential it could seal the run itself.
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^HOLDFAST_/i.test(name)));
    try {
      const server = new ServerProcess(spawn(command, args, { env, stdio: ['pipe', 'pipe', 'inherit'] }));
      await once(server.child, 'spawn');
      return server;
    } catch (error) {
      throw new McpError(
        'server_not_started',
        `cannot start the MCP server "${command}": ${systemCause(error)}; ` +
          'after "--" give the program and each argument as a word of its own, since no shell reads them',
      );
    }
  }

  /** MCP's shutdown: the end of its input, then SIGTERM, then SIGKILL. `hurry` cuts the first wait short. */
  async stop(hurry: Promise<unknown>): Promise<void> {
    this.child.stdin.end();
    await waitAtMost(STOP_STEP_MS, this.exited, hurry);
    this.child.kill('SIGTERM');
    await waitAtMost(STOP_STEP_MS, this.exited);
    this.child.kill('SIGKILL');
    await waitAtMost(STOP_STEP_MS, this.exited);
  }
}

/** Waits for the first of `events`, but no longer than `ms`. */
export async function waitAtMost(ms: number, ...events: readonly Promise<unknown>[]): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  try {
    await Promise.race([...events, new Promise((resolve) => (timer = setTimeout(resolve, ms)))]);
  } finally {
    clearTimeout(timer);
  }
}
