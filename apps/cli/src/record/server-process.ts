import { spawn, type ChildProcessByStdio } from 'node:child_process';
import { once } from 'node:events';
import type { Readable, Writable } from 'node:stream';
import { CliError, systemCause } from '../output/failure.js';
import { within } from './within.js';

/** Each of its two waits is shorter than the two seconds that a client leaves this process for the same step. */
const PATIENCE_MS = 1500;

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
      throw new CliError(
        'server_not_started',
        `cannot start the MCP server "${command}": ${systemCause(error)}; ` +
          'after "--" give the program and each argument as a word of its own, since no shell reads them',
      );
    }
  }

  /** MCP's shutdown: the end of its input, then SIGTERM, then SIGKILL. `hurry` cuts the first wait short. */
  async stop(hurry: Promise<unknown>): Promise<void> {
    this.child.stdin.end();
    await within(PATIENCE_MS, this.exited, hurry);
    this.child.kill('SIGTERM');
    await within(PATIENCE_MS, this.exited);
    this.child.kill('SIGKILL');
    await within(PATIENCE_MS, this.exited);
  }
}
