import { chmodSync, chownSync, copyFileSync, mkdirSync, readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { freePort } from '../support/free-port.js';
import { startLog } from '../support/log-process.js';
import { PROJECT } from '../support/shell.js';
import { GUIDE, prepareClone, runAgent, verifyPinned } from './collector-site.js';
import { CAN_SWITCH_USER, Container, openFolder } from './container.js';
import { commandsUnder } from './manual.js';

// From the range that systemd gives to dynamic users, so that they own nothing else.
const SERVICE_USER = { uid: 61_901, gid: 61_901 };
const AGENT_USER = { uid: 61_902, gid: 61_902 };
const STATE = '/var/lib/holdfast-collector';
const CREDENTIALS = '/run/credentials';

const [install, verifyAll] = commandsUnder('A service under systemd', GUIDE);
const mounts = {
  '/etc': openFolder(),
  '/var/lib': openFolder(),
  '/run': openFolder(),
  '/usr/bin': '/usr/bin',
};
let log, addresses, root, service, openRun;

/** Of the unit that was installed, with the specifiers filled in. */
function settings(name) {
  const unit = readFileSync(root.translate('/etc/systemd/system/holdfast-collector.service'), 'utf8');
  return [...unit.matchAll(new RegExp(`^${name}=(.*)`, 'gm'))].map(([, value]) =>
    value.replaceAll('%d', CREDENTIALS).replaceAll('%S', '/var/lib').replaceAll('%H', hostname()),
  );
}

function giveToService(path, mode) {
  if (CAN_SWITCH_USER) chownSync(path, SERVICE_USER.uid, SERVICE_USER.gid);
  chmodSync(path, mode);
}

/** What systemd does for LoadCredential and StateDirectory. */
function prepareFolders() {
  const [credentials, state] = [CREDENTIALS, `/var/lib/${settings('StateDirectory')[0]}`].map((path) =>
    root.translate(path),
  );
  for (const folder of [credentials, state]) mkdirSync(folder);
  for (const [name, path] of settings('LoadCredential').map((value) => value.split(':'))) {
    copyFileSync(root.translate(path), join(credentials, name));
    giveToService(join(credentials, name), 0o400);
  }
  giveToService(credentials, 0o700);
  giveToService(state, parseInt(settings('StateDirectoryMode')[0], 8));
}

async function startService() {
  const env = parseEnv(settings('Environment').join('\n'));
  const place = new Container({ mounts, addresses, env, user: SERVICE_USER });
  service = place.start(settings('ExecStart')[0].split(' '));
  await service.until(() => expect(service.output).toContain('listening on http://127.0.0.1:'));
}

const verify = (name) => verifyPinned(log, root.translate(`${STATE}/${name}`), `${hostname()}/${name}`);

beforeAll(async () => {
  log = await startLog();
  addresses = { 'collector:4318': await freePort() };
  root = new Container({ mounts, addresses, cwd: prepareClone(log) });
  await root.run(['sh', '-ec', install.replace(/^systemctl .*/m, '')]);
  prepareFolders();
  await startService();
  const env = { HOLDFAST_COLLECTOR_URL: 'http://127.0.0.1:4318' };
  ({ openRun } = await runAgent({ env, addresses, user: AGENT_USER }, 'desk'));
});
afterAll(() => log?.remove());

it("records an agent under the host's name, where the guide says", async () => {
  expect(await verify('desk-done')).toMatchObject({
    ok: true,
    calls: { executed: 1, blocked: 1 },
    unchecked: [],
  });
  expect(await root.run(['sh', '-ec', verifyAll])).toMatch(/^OK .*desk-done: intact and anchored/m);
});

it.runIf(CAN_SWITCH_USER)(
  "keeps its credential, policy, runs and process from the agent's user",
  async () => {
    const agent = new Container({ mounts: { ...mounts, '/proc': '/proc' }, user: AGENT_USER });
    await agent.run(['cat', '/etc/systemd/system/holdfast-collector.service']);
    for (const command of [
      'cat /etc/holdfast-collector/recorder.token',
      `cat ${CREDENTIALS}/recorder.token`,
      'touch /etc/holdfast-collector/policy.toml',
      `touch ${CREDENTIALS}/policy.toml`,
      'touch /etc/systemd/system/holdfast-collector.service',
      `ls ${STATE}`,
      `touch ${STATE}/desk-done/agent_trace.json`,
      `rm ${STATE}/desk-done.tlog-proof`,
      `mkdir ${STATE}/planted`,
      `cat /proc/${service.pid}/environ`,
      `kill -0 ${service.pid}`,
    ]) {
      const { output } = await agent.start(['sh', '-c', command]).done;
      expect(output, command).toMatch(/Permission denied|Operation not permitted/);
    }
  },
);

it('goes on with an open run after a restart, within the same budget', async () => {
  expect(await service.stop()).toMatchObject({ status: 0 });
  await startService();
  const post = async (path, body) => {
    const url = `${root.translate('http://127.0.0.1:4318')}/runs/${openRun}/${path}`;
    const headers = { 'content-type': 'application/json' };
    return (await fetch(url, { method: 'POST', headers, body: JSON.stringify(body) })).json();
  };
  expect(await post('calls', { tool: 'payments.refund', arguments: {} })).toMatchObject({ verdict: 'block' });
  await post('seal', {});
  expect(await verify('desk-open')).toMatchObject({ ok: true, unchecked: [] });
});

it('serves every series that an alert selects', async () => {
  const served = await (await fetch(`${root.translate('http://127.0.0.1:4318')}/metrics`)).text();
  const rules = readFileSync(join(PROJECT, 'deploy/prometheus/collector-alerts.yml'), 'utf8');
  const series = [...rules.matchAll(/(holdfast_collector_\w+)(?:\{(\w+)=~?"(.*?)"\})?/g)].flatMap(
    ([, name, label, values]) => values?.split('|').map((value) => `${name}{${label}="${value}"}`) ?? name,
  );
  expect(series).toContain('holdfast_collector_refusals_total{code="too_many_runs"}');
  for (const one of series) expect(served).toContain(`\n${one} 0\n`);
});

it('is not restarted for ever over a policy that is wrong', async () => {
  await service.stop();
  copyFileSync(log.trustPath, root.translate(`${CREDENTIALS}/policy.toml`));
  await expect(startService()).rejects.toThrow('policy.toml');
  expect(String((await service.done).status)).toBe(settings('RestartPreventExitStatus')[0]);
});
