import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };
import { holdfast, HOLDFAST_BIN, temporaryFolder } from '../../support/cli.js';

const page = (name) => readFileSync(new URL(`../../../docs/reference/${name}`, import.meta.url), 'utf8');
const reference = page('cli.md') + page('configuration.md');

test("--version is the package's", async () => {
  expect(await holdfast(['--version'])).toMatchObject({ status: 0, stdout: `${manifest.version}\n` });
});

test.each([
  'record',
  'collect',
  'hook',
  'anchor',
  'demo',
  'recover',
  'drift',
  'policy check',
  'trust',
  'keygen',
  'serve',
  'init',
  'migrate',
  'move',
  'recorder add',
  'recorder add-credential',
  'recorder set-rate',
  'recorder list',
  'recorder revoke',
  'admin-token add',
  'admin-token retire',
])('the help of %s has examples, and the manual has each of its flags', async (command) => {
  const { status, stdout } = await holdfast([...command.split(' '), '--help']);
  expect(status).toBe(0);
  expect(stdout).toMatch(new RegExp(`Examples:\\n.*holdfast ${command}`));
  for (const [flag] of stdout.matchAll(/(?<=^ {2})--[a-z-]+/gm)) expect(reference).toContain(flag);
});

test.each([
  [['ancor'], 'Did you mean anchor?'],
  [['anchor'], 'see "holdfast anchor --help"'],
  [['recorder', 'add'], 'see "holdfast recorder add --help"'],
  [['keygen', 'a', 'b'], 'too many arguments'],
  [['verify', 'run', '-V'], "unknown option '-V'"],
  [['verify', 'run', '--log', '--require-manifest'], 'the value is missing'],
  [['verify', 'run', '--log', 'a', '--log', 'b'], 'given twice'],
  [['anchor', 'run', '--run', 'a', '--run', 'b'], 'given twice'],
  [['anchor', 'run', '--receipt', '--run-prefix=a'], 'the value is missing'],
  [['init', '--origin', ''], 'It is empty'],
  [['serve', '--prot', '1'], 'Did you mean --port?'],
])('%j is wrong use, in one sentence and in JSON', async (args, words) => {
  const { status, stderr, json } = await holdfast([...args, '--json']);
  expect({ status, ...json }).toEqual({
    status: 2,
    ok: false,
    code: 'usage',
    message: expect.stringContaining(words),
  });
  expect(stderr).toBe(`holdfast: ${json.message}\n`);
});

test('with no command it lists the commands, and exits 2', async () => {
  expect(await holdfast([])).toMatchObject({
    status: 2,
    stdout: '',
    stderr: expect.stringContaining('Commands:'),
  });
});

test('a reader that leaves early changes neither stderr nor the exit status', async () => {
  const child = spawn(process.execPath, [HOLDFAST_BIN, 'keygen', 'ci'], { cwd: temporaryFolder() });
  child.stdout.destroy();
  const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, 'close')]);
  expect({ stderr, status }).toEqual({ stderr: '', status: 0 });
});
