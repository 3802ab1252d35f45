import { execFileSync } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryFolder } from '../../support/cli.js';
import { MOCK_TOKEN, startMockLog } from '../../support/mock-log.js';
import { end, eventually, request, Scene } from './scene.js';

const printed = (scene, flags, env) => scene.send('', { flags: [...flags, '--print-config'], env });
const commandIn = ({ json }) => json.hooks.PreToolUse[0].hooks[0].command;

test('the printed command gates, records and anchors from another folder, with no environment', async () => {
  const [scene, log] = [new Scene(), await startMockLog()];
  const out = `Ann's "runs" $HOME`;
  writeFileSync(join(scene.folder, 'trust file'), log.trust);
  writeFileSync(join(scene.folder, 'token file'), MOCK_TOKEN);
  const env = { HOLDFAST_TRUST: 'trust file', HOLDFAST_TOKEN_FILE: 'token file' };
  const config = await printed(scene, ['--out', out, '--policy', 'policy.toml', '--run-prefix', 'desk'], env);
  expect(config).toMatchObject({
    status: 0,
    stderr: 'holdfast: add these settings to ~/.claude/settings.json\n',
  });

  const run = (event) =>
    execFileSync('/bin/sh', ['-c', commandIn(config)], {
      cwd: temporaryFolder(),
      env: {},
      input: JSON.stringify(event),
    });
  expect(String(run(request('a', 'Bash', { command: 'rm x' })))).toContain('nothing is deleted');
  run(end());
  await eventually(() => expect(readdirSync(join(scene.folder, out))).toContain('c1.tlog-proof'));
});

test('no token is printed', async () => {
  const env = { HOLDFAST_COLLECTOR_TOKEN: 'a-very-secret-token' };
  const config = await printed(new Scene(), ['--collector', ' HTTP://127.0.0.1:4318/ '], env);
  expect(commandIn(config)).toMatch(/ hook claude-code --collector http:\/\/127\.0\.0\.1:4318$/);
  expect(config.stderr).toContain('name that in HOLDFAST_COLLECTOR_TOKEN_FILE');
  expect(config.stdout + config.stderr).not.toContain(env.HOLDFAST_COLLECTOR_TOKEN);
});

test.for([
  [['--out', 'runs', '--policy', 'missing.toml'], /does not exist/],
  [['--out=~/runs'], /the shell did not expand/],
  [['--collector', 'http://ann:hunter2@127.0.0.1:4318'], /with no password/],
])('settings that could not work are not printed: %j', async ([flags, message]) => {
  const reply = await printed(new Scene(), flags);
  expect(reply).toMatchObject({ status: 2, stdout: '', stderr: expect.stringMatching(message) });
  expect(reply.stderr).not.toContain('hunter2');
});
