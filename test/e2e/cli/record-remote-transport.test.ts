import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { makeCertificate } from '../../deploy/certificate.js';
import { holdfast, HOLDFAST_BIN, temporaryFolder } from '../../support/cli.js';
import { startProxy } from '../../support/http-proxy.js';
import { startLog } from '../../support/log-process.js';
import { connect } from '../../support/mcp-client.js';
import { serveHttp, serveSdk1 } from '../../support/mcp-http.js';
import { call, result, rpc } from '../../support/mcp-scene.js';

const TOKEN = 'tok_5f0c1e77aa';
const AUTH = ['--header-from-env', 'Authorization=AUTH'];
const input = rpc('"id":0,"method":"initialize","params":{}') + call(1);
const answer = ({ message }, response) =>
  response.writeHead(200, { 'content-type': 'application/json' }).end(result(message.id));
const record = (url, flags, env, out = temporaryFolder()) =>
  holdfast(['record', '--out', out, '--url', url, ...flags], {
    input,
    env: { AUTH: `Bearer ${TOKEN}`, ...env },
  });

async function serveHttps(handle) {
  const [authority, key] = ['certificate.pem', 'key.pem'].map((name) => join(temporaryFolder(), name));
  makeCertificate(authority, key);
  const server = await serveHttp(handle, 0, { cert: readFileSync(authority), key: readFileSync(key) });
  return { ...server, trusting: { NODE_EXTRA_CA_CERTS: authority } };
}

test('over HTTPS, a server gets the credential only if its certificate is trusted and names it', async () => {
  const { url, seen, trusting } = await serveHttps(answer);
  for (const refused of [
    await record(url, AUTH),
    await record(url.replace('localhost', '127.0.0.1'), AUTH, trusting),
  ])
    expect(refused).toEqual({
      status: 3,
      stdout: expect.stringMatching(/"id":1.*the call was not taken/),
      stderr: expect.stringContaining('its certificate is not accepted'),
    });
  expect(seen).toEqual([]);
  expect(await record(url, AUTH, trusting)).toMatchObject({ status: 0, stdout: result(0) + result(1) });
  expect(seen.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${TOKEN}`, `Bearer ${TOKEN}`]);
});

test('HTTPS goes through a proxy in a tunnel, with no warning', async () => {
  const { url, trusting } = await serveHttps(answer);
  const { port } = new URL(url);
  const proxy = await startProxy({ tunnelPorts: [Number(port)] });
  const env = { ...trusting, HTTPS_PROXY: proxy.url };
  const { stdout, stderr } = await record(url.replace('localhost', 'log.invalid'), AUTH, env);
  expect([stdout, new Set(proxy.seen)]).toEqual([
    result(0) + result(1),
    new Set([`CONNECT log.invalid:${port}`]),
  ]);
  expect(stderr).not.toContain('plain HTTP');
});

test('a redirect from HTTPS to plain HTTP is not followed', async () => {
  const plain = await serveHttp(answer);
  const { url, trusting } = await serveHttps((_, response) =>
    response.writeHead(307, { location: plain.url }).end(),
  );
  expect([(await record(url, AUTH, trusting)).status, plain.seen]).toEqual([3, []]);
});

// Only the proxy on loopback is given the host's name.
test.each([
  ['a header', '', AUTH, true],
  ['a short key in the query', '?key=abc', [], true],
  ['a token in the path', `/${TOKEN}`, ['--secret-from-env', 'TOKEN'], true],
  ['no credential', '', [], false],
])('plain HTTP to another machine, with %s', async (_, suffix, flags, isWarned) => {
  const [server, proxy, out] = [await serveHttp(answer), await startProxy(), temporaryFolder()];
  const env = { HTTP_PROXY: proxy.url, TOKEN };
  const { status, stderr } = await record(proxy.urlOf(server.url) + suffix, flags, env, out);
  expect([status, stderr.includes('is plain HTTP')]).toEqual([0, isWarned]);
  expect(stderr + readdirSync(out).map((name) => readFileSync(join(out, name), 'utf8'))).not.toContain(TOKEN);
});

test('plain HTTP on this machine gets no warning', async () => {
  const { status, stderr } = await record((await serveHttp(answer)).url, AUTH);
  expect([status, stderr.includes('plain HTTP')]).toEqual([0, false]);
});

test('under --marks require, a remote server gets a call only once the log has its mark', async () => {
  const [log, server, out] = [await startLog(), await serveSdk1(), temporaryFolder()];
  onTestFinished(() => (process.kill(log.pid, 'SIGCONT'), log.remove()));
  const flags = ['--out', out, '--run', 'remote/1', '--marks', 'require', '--url', server.url];
  const { client } = await connect({
    command: process.execPath,
    args: [HOLDFAST_BIN, 'record', ...flags],
    env: log.env,
  });
  const textOf = async (name) => (await client.callTool({ name, arguments: {} })).content[0].text;
  expect(await textOf('echo')).toBe('echoed');
  process.kill(log.pid, 'SIGSTOP');
  expect(await textOf('payments.refund')).toContain('did not acknowledge the mark');
  process.kill(log.pid, 'SIGCONT');
  await client.close();
  expect([server.count('tools/call'), server.ran]).toEqual([1, ['ran echo']]);
  const pinned = ['verify', out, '--recorder', 'local', '--run', 'remote/1'];
  expect(await holdfast(pinned, { env: log.env })).toMatchObject({ status: 0, stderr: '' });
  expect(JSON.stringify(server.seen)).not.toContain(log.env.HOLDFAST_TOKEN);
});
