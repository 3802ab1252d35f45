import { spawnSync } from 'node:child_process';
import { copyFileSync, existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseEnv } from 'node:util';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { holdfast, temporaryFolder } from '../support/cli.js';
import { freePort } from '../support/free-port.js';
import { PROJECT } from '../support/shell.js';
import { Container } from './container.js';
import { startManagedPostgres } from './database-server.js';
import { commandsUnder, tokenIn } from './manual.js';

const UNIT = join(PROJECT, 'deploy/systemd/holdfast.service');
const settings = (name) =>
  [...readFileSync(UNIT, 'utf8').matchAll(new RegExp(`^${name}=(.*)`, 'gm'))].map((line) => line[1]);

describe.each(['holdfast.service', 'holdfast-collector.service'])('%s', (name) => {
  const analyze = (...args) =>
    spawnSync('systemd-analyze', [...args, join(dirname(UNIT), name)], { encoding: 'utf8' });

  it('has nothing that systemd-analyze objects to', () => {
    const { status, stderr } = analyze('verify');
    expect(stderr).not.toContain('holdfast');
    expect(status).toBe(0);
  });

  it('has an exposure of at most 2 out of 10', () => {
    const { status, stdout } = analyze('security', '--offline=true', '--threshold=20');
    expect(status, stdout).toBe(0);
  });
});

describe("the manual's commands", () => {
  let database;
  beforeAll(async () => {
    database = await startManagedPostgres();
  });
  afterAll(() => database?.stop());

  it('make the roles a second time without harm, but never with no password', async () => {
    const psql = commandsUnder('The database')[0].replace(/^(mkdir|openssl) .*\n/gm, '');
    await database.administrator.run(['sh', '-ec', psql]);
    const mistyped = database.administrator.start(['sh', '-ec', psql.replace('runtime.password', 'typo')]);
    expect(await mistyped.done).toMatchObject({
      status: 3,
      output: expect.stringContaining('holds a password'),
    });
  });

  it("set up a log that the unit's command serves", async () => {
    const { cwd } = database;
    const [create, install, addRecorder] = commandsUnder('systemd');
    const mounts = {
      '/etc': temporaryFolder(),
      '/var/lib': temporaryFolder(),
      '/run': temporaryFolder(),
      '/usr/bin': '/usr/bin',
    };
    const place = { mounts, addresses: { ...database.addresses, 'holdfast:6962': await freePort() } };
    const root = new Container({ ...place, cwd });
    await root.run(['sh', '-ec', create + install.replace(/^systemctl .*/m, '')]);

    for (const [name, path] of settings('LoadCredential').map((value) => value.split(':')))
      copyFileSync(root.translate(path), join(mounts['/run'], name));
    const env = parseEnv(
      settings('Environment').join('\n').replaceAll('%d', '/run').replaceAll('%S', '/var/lib') +
        `\n${readFileSync(root.translate(settings('EnvironmentFile')[0]), 'utf8')}`,
    );
    const service = new Container({ ...place, env }).start(settings('ExecStart')[0].split(' '));
    await service.until(() => expect(service.output).toContain('listening'));

    const HOLDFAST_TOKEN = tokenIn(await root.run(['sh', '-ec', addRecorder]));
    const flags = [
      '--trust',
      'secrets/trust.txt',
      '--log',
      root.translate('http://127.0.0.1:6962'),
      '--json',
    ];
    const anchored = await holdfast(['anchor', 'a'.repeat(64), ...flags], { cwd, env: { HOLDFAST_TOKEN } });
    expect(anchored.json).toMatchObject({ ok: true, origin: 'log.example.com/agents' });
    expect(await service.stop()).toMatchObject({ status: 0 });
    expect(existsSync(join(mounts['/var/lib'], settings('StateDirectory')[0], 'released.checkpoint'))).toBe(
      true,
    );
  });
});
