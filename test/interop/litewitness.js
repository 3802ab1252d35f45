import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import { startProgram } from '../bench/programs.js';
import { cleanEnvironment } from '../support/log-process.js';
import { freePort } from '../support/free-port.js';
import { programPath, run } from './programs.js';

/** Starts torchwood's witness on loopback for one log, with its database and its key's agent in `folder`. */
export async function startLitewitness(folder, logKey) {
  const [origin] = logKey.split('+');
  const database = join(folder, 'litewitness.db');
  const socket = join(folder, 'agent');
  await run('witnessctl', 'add-log', '-db', database, '-origin', origin);
  await run('witnessctl', 'add-key', '-db', database, '-origin', origin, '-key', logKey);

  const agent = startProgram(programPath('peer'), ['ssh-agent', JSON.stringify({ socket })]);
  const key = JSON.parse(await agent.nextLine());
  // It does not say which port 0 gave it.
  const listen = `127.0.0.1:${await freePort()}`;
  const flags = { name: 'litewitness.example', db: database, 'ssh-agent': socket, key, listen };
  const args = Object.entries(flags).map(([flag, value]) => `-${flag}=${value}`);
  const child = spawn(programPath('litewitness'), args, {
    env: cleanEnvironment(),
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const closed = once(child, 'close');
  const stop = () => (child.kill('SIGKILL'), Promise.all([closed, agent.stop()]));
  let output = '';
  child.stderr.on('data', (text) => (output += text));
  try {
    await vi.waitFor(() => expect(output).toContain('msg=listening'), 30_000);
  } catch (error) {
    await stop();
    throw error;
  }
  return { url: `http://${listen}`, vkey: /vkey="?([^"\s]+)/.exec(output)[1], stop };
}
