import { existsSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import supertest from 'supertest';
import { expect, it } from 'vitest';
import { holdfast, temporaryFolder } from '../../support/cli.ts';
import { scrape } from '../../support/metrics.ts';
import { collectorForTest, contentsOf, eventually, expectProblem, openRun, post } from './scene.ts';

it.each([
  // Each is refused before anything listens.
  [['--host', '0.0.0.0'], /set HOLDFAST_COLLECTOR_TOKEN/],
  [['--marks', 'require'], /trust/],
  [['--policy', 'missing.toml'], /missing.toml does not exist/],
  [['--run-prefix', 'a b'], /cannot name a run/],
  [['--approver', 'http://me:secret@127.0.0.1/'], /set HOLDFAST_APPROVER_TOKEN/],
])('does not start with %j', async (flags, cause) => {
  const out = join(temporaryFolder(), 'runs');
  const { status, stderr } = await holdfast(['collect', '--out', out, '--port', '0', ...flags]);
  expect({ status, made: existsSync(out) }).toEqual({ status: 2, made: false });
  expect(stderr).toMatch(cause);
  expect(stderr).not.toContain('me:secret');
});

it('asks for its token on every route but /healthz, before it reads a body, and shares no folder', async () => {
  const tokenFile = join(temporaryFolder(), 'token');
  writeFileSync(tokenFile, 's3cret\r\n');
  const collector = await collectorForTest({
    env: { HOLDFAST_COLLECTOR_TOKEN_FILE: tokenFile },
    flags: ['--json'],
  });
  expect(JSON.parse(collector.stdout)).toMatchObject({
    ok: true,
    url: collector.url,
    log: null,
    needsToken: true,
  });
  const http = supertest(collector.url);
  await http.get('/healthz').expect(200);
  for (const path of ['/metrics', '/openapi.json', '/nothing'])
    await expectProblem(http.get(path), 401, 'unauthorized');
  await http
    .post('/runs')
    .set('Authorization', 'Bearer s3cre')
    .expect(401)
    .expect('WWW-Authenticate', 'Bearer');
  const authorized = () => http.post('/runs').set('Authorization', 'bearer s3cret');
  await authorized().set('Host', 'collector.internal').expect(201);
  await authorized().set('Origin', 'https://page.example').expect(403);

  const unsent = request(`${collector.url}/runs`, { method: 'POST', headers: { 'content-length': 1000 } });
  const reply = await new Promise((resolve) => unsent.on('response', resolve).flushHeaders());
  unsent.destroy();
  expect(reply.statusCode).toBe(401);

  const second = await holdfast(['collect', '--out', collector.out, '--port', '0', '--json']);
  expect([second.status, second.json.code]).toEqual([2, 'data_folder_locked']);
});

it('refuses a run past the limit, but not the repeat of a start, until one is sealed', async () => {
  const collector = await collectorForTest({ flags: ['--max-open-runs', '2'] });
  const { body } = await post(collector, '/runs', {}, 'first').expect(201);
  const run = await openRun(collector);
  await expectProblem(
    post(collector, '/runs', { name: 'third' }).expect('Retry-After', '1'),
    429,
    'too_many_runs',
  );
  await post(collector, '/runs', {}, 'first').expect(201, body);
  expect(await scrape(collector.url)).toMatchObject({
    'holdfast_collector_open_runs{source="api"}': 2,
    'holdfast_collector_refusals_total{code="too_many_runs"}': 1,
  });
  await run.seal();
  await openRun(collector, { name: 'third' });
});

it('seals an idle run as abandoned, also one from before a restart', async () => {
  const collector = await collectorForTest();
  const run = await openRun(collector);
  await run.call('slow');
  await collector.restart({ flags: ['--abandon-after', '0.1'] });
  await eventually(() => expect(existsSync(join(run.folder, 'witness_manifest.json'))).toBe(true));
  await expectProblem(run.send('calls/0', { output: 1 }), 409, 'run_sealed');
  await run.seal();
  expect(await contentsOf(run.folder)).toMatchObject({
    isAbandoned: true,
    ops: [{ outcome: { error: { error_kind: 'drop' } } }],
  });
});
