import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, it } from 'vitest';
import { HOLDFAST_BIN, temporaryFolder } from '../support/cli.js';
import { PROJECT, startShell } from '../support/shell.js';

const ADDRESS = /http:\/\/127\.0\.0\.1:\d+/g;
const SERVICE = /^npx holdfast (serve|witness)\b/m;
const SHOWN_ADDRESS = { serve: 'http://127.0.0.1:6962', witness: 'http://127.0.0.1:6963' };

/**
 * Each `sh` block is a step, typed into the terminal that the prose last named. A `text` block after it is its
 * output, and the prose between the two gives its exit status, unless that is 0.
 */
function readSteps(page) {
  const steps = [];
  let terminal;
  for (const [, prose, language, text] of page.matchAll(/(.*?)^```(\w+)\n(.*?)^```$/gms)) {
    terminal = /\bterminal (\d)/.exec(prose)?.[1] ?? terminal;
    if (language === 'sh') {
      steps.push({ terminal, interrupts: prose.includes('Ctrl-C'), script: text, shown: '', status: 0 });
    } else {
      expect(language).toBe('text');
      Object.assign(steps.at(-1), { shown: text, status: Number(/status (\d)/.exec(prose)?.[1] ?? 0) });
    }
  }
  return steps;
}

/** Matches output that has these whole lines, in this order. `…` stands for any part of a line. */
function excerpt(shown) {
  const literal = (text) => text.replaceAll(/[$()*+.?[\\\]^{|}]/g, '\\$&');
  const lines = shown.split('\n').slice(0, -1);
  return new RegExp(lines.map((line) => `^${literal(line).replaceAll('…', '.*')}\\n`).join('[^]*'), 'm');
}

/** A clone as `npm ci` leaves it. Its `npx` only finds the program, since npm takes longer to start than most steps. */
function builtClone() {
  const folder = temporaryFolder();
  for (const name of ['package.json', 'dist']) symlinkSync(join(PROJECT, name), join(folder, name));
  const bin = join(folder, 'bin');
  mkdirSync(bin);
  symlinkSync(HOLDFAST_BIN, join(bin, 'holdfast'));
  writeFileSync(join(bin, 'npx'), '#!/bin/sh\nexec "$@"\n', { mode: 0o755 });
  return { folder, PATH: bin + delimiter + process.env.PATH };
}

it('a newcomer who follows the tutorial sees the output and the exit statuses that it shows', async () => {
  const [install, ...steps] = readSteps(readFileSync(join(PROJECT, 'docs/tutorial.md'), 'utf8'));
  // The package suite runs this, and the real npx, in a fresh clone.
  expect(install.script).toBe('npm ci\n');
  expect(steps.map(({ status }) => status)).toContain(1);

  const { folder, PATH } = builtClone();
  const env = { PATH, HOLDFAST_PORT: '0', HOLDFAST_WITNESS_PORT: '0' };
  const addresses = {};
  const onFreePorts = (text) => text.replaceAll(ADDRESS, (shown) => addresses[shown] ?? shown);
  const terminals = {};

  for (const { terminal: number, interrupts, script, shown, status } of steps) {
    const terminal = (terminals[number] ??= { state: '' });
    expect(terminal.service !== undefined, `terminal ${number} is busy`).toBe(interrupts);
    await terminal.service?.interrupt();

    // Each step has a new shell, which first repeats what changed the terminal's folder and variables.
    const shell = startShell(terminal.state + onFreePorts(script), folder, env);
    terminal.state += script.match(/^(?:cd|source) .*\n/gm)?.join('') ?? '';

    const service = SERVICE.exec(script)?.[1];
    terminal.service = service && shell;
    if (service) {
      await shell.printed(/listening on .*\n/);
      [addresses[SHOWN_ADDRESS[service]]] = shell.output.match(ADDRESS);
    } else {
      expect((await shell.done).status, script + shell.output).toBe(status);
    }
    await expect.poll(() => shell.output, { timeout: 30_000 }).toMatch(excerpt(onFreePorts(shown)));
  }
});
