import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

export const PROJECT = join(import.meta.dirname, '../..');

/** Settings with which an install asks the registry only for what npm's cache lacks. */
export const QUICK_NPM = {
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
};

/** A terminal's environment: npm's own settings stay, but not what this test run or a developer's log set. */
function terminalEnvironment(env) {
  const inherited = Object.entries(process.env).filter(
    ([name]) =>
      !/^(?:HOLDFAST_|DATABASE_URL$|NODE_ENV$|npm_(?:command|config_(?:loglevel|local_prefix)|lifecycle|package))/.test(
        name,
      ),
  );
  return { ...Object.fromEntries(inherited), ...env };
}

/** Starts a bash script in a process group of its own. `output` has stdout and stderr together. */
export function startShell(script, cwd, env = {}) {
  const child = spawn('bash', ['-ec', script], {
    cwd,
    env: terminalEnvironment(env),
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let ended = false;
  const shell = {
    output: '',
    done: once(child, 'close').then(([status]) => {
      ended = true;
      return { status, output: shell.output };
    }),
    /** As Ctrl-C does. */
    interrupt(signal = 'SIGINT') {
      if (!ended) process.kill(-Number(child.pid), signal);
      return shell.done;
    },
    async printed(pattern) {
      while (!pattern.test(shell.output)) {
        if (ended) throw new Error(`"${script}" ended before it printed ${pattern}:\n${shell.output}`);
        await new Promise((resolve) => setTimeout(resolve, 50));
      }
    },
  };
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text) => (shell.output += text));
  onTestFinished(() => shell.interrupt('SIGKILL'));
  return shell;
}

export function runShell(script, cwd, env) {
  return startShell(script, cwd, env).done;
}
