import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { connect } from 'node:http2';
import { join } from 'node:path';
import { deflateSync, gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { holdfast, temporaryFolder } from '../../support/cli.js';
import { startCollector } from '../../support/collector-process.js';
import { startLog } from '../../support/log-process.js';
import {
  exportRequest,
  newTraceId,
  postOtlp,
  span,
  spanId,
  toolAttributes,
  toProtobuf,
} from '../../support/otlp.js';
import { runNames, tracedRun, tracesSealed } from '../../support/traced-run.ts';
import { collectorForTest, contentsOf, eventually, openRun, paymentsPolicy, post } from './scene.ts';

const AT_ONCE = ['--idle', '0'];
const NEVER = ['--idle', '3600'];
const REMOTE_PARENT = { parent: 99, flags: 0x301 };
const ids = (...numbers) => numbers.map(spanId);
const spools = ({ out }) => join(out, '.collector/traces-v1/open');

async function send(collector, ...spans) {
  expect(await postOtlp(collector, exportRequest(spans))).toMatchObject({ status: 200, body: {} });
}

const refund = (id) => [
  span(id, 1, { attributes: { 'gen_ai.operation.name': 'invoke_agent', big: 2n ** 63n - 1n, ratio: 0.5 } }),
  span(id, 2, { attributes: toolAttributes('pay.refund', { cents: 99_999 }, 'done') }),
  span(id, 3, { attributes: toolAttributes('mail.send'), status: { code: 2, message: 'no such address' } }),
  span(id, 4, { attributes: toolAttributes('mail.send') }),
];

let log;
beforeAll(async () => void (log = await startLog()));
afterAll(() => log.remove());

describe('with a log and a policy', () => {
  let collector;
  beforeAll(async () => {
    const flags = [...AT_ONCE, '--run-prefix', 'shop', '--policy', paymentsPolicy()];
    collector = await startCollector({ log, flags });
  });
  afterAll(() => collector.remove());

  async function sealed(name) {
    await tracesSealed(collector);
    return tracedRun(join(collector.out, name));
  }

  test('a trace is anchored as an observed run, which no policy judged', async () => {
    const id = newTraceId();
    await send(collector, ...refund(id));
    const run = await sealed(id);
    expect(run).toMatchObject({
      agent: 'shop',
      isAbandoned: false,
      policy: undefined,
      spanIds: ids(1, 2, 3, 4),
    });
    expect(run.ops).toMatchObject([
      { tool_name: 'pay.refund', request: { cents: 99_999 }, outcome: { kind: 'ok', output: 'done' } },
      { request: { not_captured: expect.any(String) }, outcome: { error: { message: 'no such address' } } },
      { outcome: { output: { not_captured: expect.any(String) } } },
    ]);
    expect(run.notes('span')).toMatchObject([
      { trace_id: id, attributes: { big: 2n ** 63n - 1n, ratio: 0.5 }, source: 0 },
      { parent_span_id: spanId(1), call: 0 },
      { call: 1, not_captured: ['arguments'] },
      { call: 2, not_captured: ['arguments', 'output'] },
    ]);
    expect(run.notes('source')).toEqual([
      { source: 0, resource: { attributes: { 'service.name': 'shop' } }, scope: { name: 'test' } },
    ]);
    expect(run.details.calls[0]).toMatchObject({
      id: spanId(2),
      started: '2026-09-21T14:13:20.002Z',
      ended: '2026-09-21T14:13:20.007Z',
    });
    const args = ['verify', join(collector.out, id), '--recorder', 'local', '--run', `shop/${id}`];
    const { status, stdout } = await holdfast(args, { env: log.env });
    expect([status, stdout]).toEqual([0, expect.stringContaining('observed, not gated')]);
    expect(collector.stderr.split('CAPTURE_MESSAGE_CONTENT')).toHaveLength(2);
  });

  test('late spans go to further runs, and a sealed one starts none, even with its bundle gone', async () => {
    const id = newTraceId();
    await send(collector, span(id, 1), span(id, 2));
    await sealed(id);
    await send(collector, span(id, 2), span(id, 3));
    expect(await sealed(`${id}-2`)).toMatchObject({
      spanIds: ids(3),
      isAbandoned: false,
      details: { labels: { trace_id: id, continues: id } },
    });
    for (const name of [id, `${id}.tlog-proof`]) rmSync(join(collector.out, name), { recursive: true });
    await collector.restart();
    await send(collector, span(id, 1), span(id, 3));
    expect(readdirSync(spools(collector))).toEqual([]);
    await send(collector, span(id, 4));
    expect((await sealed(`${id}-3`)).spanIds).toEqual(ids(4));
  });

  test('a name that an open run, another letter case or the log has gives the next one', async () => {
    const id = newTraceId();
    const other = await openRun(collector, { name: id });
    await (await openRun(collector, { name: `${id}-2`.toUpperCase() })).seal();
    await (await openRun(collector, { name: `${id}-3` })).seal();
    for (const name of [`${id}-3`, `${id}-3.tlog-proof`])
      rmSync(join(collector.out, name), { recursive: true });
    await send(collector, span(id, 1));
    expect((await sealed(`${id}-4`)).spanIds).toEqual(ids(1));
    expect(existsSync(join(collector.out, `${id}-4.tlog-proof`))).toBe(true);
    expect(existsSync(join(collector.out, `${id}-3`))).toBe(false);
    await other.seal();
    expect((await contentsOf(other.folder)).steps).toEqual([]);
  });

  test('a call that the agent and its MCP server both traced is one call', async () => {
    const id = newTraceId();
    const mcp = { 'mcp.method.name': 'tools/call' };
    const served = (number, parent, name, rest) =>
      span(id, number, { parent, flags: 0x301, attributes: { ...mcp, ...toolAttributes(name) }, ...rest });
    await send(
      collector,
      span(id, 1),
      span(id, 2, { attributes: toolAttributes('refund', { order: 1 }, 'done') }),
      span(id, 3, { parent: 2, attributes: mcp }),
      // The server's clock is behind.
      served(4, 3, 'refund', { start: 0 }),
      served(5, 3, 'refund', { status: { code: 2, message: 'too late' } }),
      served(6, 3, 'mail'),
      served(7, 1, 'look_up'),
    );
    const run = await sealed(id);
    expect(run.spanIds).toEqual(ids(4, 1, 2, 3, 5, 6, 7));
    expect(run.details.calls.map((call) => call.id)).toEqual(ids(2, 5, 6, 7));
  });

  test('a bad span costs only itself, and so does one that reuses an id', async () => {
    const id = newTraceId();
    const spans = [span(id, 1), span('0'.repeat(32), 2), span(id, 1, { name: 'another' }), span('abcd', 3)];
    const { status, body } = await postOtlp(collector, exportRequest(spans));
    expect([status, body.partialSuccess.rejectedSpans]).toEqual([200, '3']);
    expect(body.partialSuccess.errorMessage).toMatch(/all zeros.*32 hex digits.*id of an earlier one/);
    expect((await sealed(id)).notes('span')).toMatchObject([{ name: 'span 1' }]);
  });

  test.each([
    ['no bytes', Buffer.alloc(0), 'application/x-protobuf', Buffer.alloc(0)],
    ['no text', '', 'application/json', {}],
    ['no members', '\uFEFF{"news":1,"resourceSpans":null}\r\n', 'application/json', {}],
  ])('a request with %s succeeds', async (_, request, type, body) => {
    expect(await postOtlp(collector, request)).toEqual({ status: 200, type, body, retryAfter: null });
  });

  const GZIP = { 'content-encoding': 'gzip' };
  test.each([
    [400, 'not one JSON value', () => '{"resourceSpans":'],
    [400, 'must be an array', () => ({ resourceSpans: {} })],
    [400, 'nests more than 256', () => '['.repeat(100_000)],
    [400, 'cut short', () => toProtobuf(exportRequest(refund(newTraceId()))).subarray(0, -3)],
    [400, 'not gzip', () => Buffer.from('plain'), GZIP],
    [403, 'web pages', () => Buffer.alloc(0), { origin: 'https://example.com' }],
    [413, 'once decompressed', () => gzipSync(Buffer.alloc(64 * 2 ** 20 + 1), { level: 1 }), GZIP],
    [413, 'more than 2000000 values', () => `[${'0,'.repeat(2_000_000)}0]`],
    [415, 'Content-Type must be', () => '{}', { 'content-type': 'text/plain' }],
    [415, 'Content-Encoding must be', () => '{}', { 'content-encoding': 'zstd' }],
  ])("%i, saying %j in the request's encoding", async (status, cause, make, headers = {}) => {
    const request = make();
    const { body, ...reply } = await postOtlp(collector, request, { headers });
    const isBinary = Buffer.isBuffer(request);
    expect(reply).toEqual({
      status,
      type: `application/${isBinary ? 'x-protobuf' : 'json'}`,
      retryAfter: null,
    });
    expect(isBinary ? body.toString() : body.message).toContain(cause);
  });

  test('an endpoint that has the path of traces already is explained in the log', async () => {
    expect((await postOtlp(collector, {}, { signal: 'traces/v1/traces' })).status).toBe(404);
    await eventually(() => expect(collector.stderr).toContain('leave that off OTEL_EXPORTER_OTLP_ENDPOINT'));
  });

  test('logs and metrics are counted as rejected, and a gRPC client is explained in the log', async () => {
    const logs = { resourceLogs: [{ scopeLogs: [{ logRecords: [{}, {}] }] }] };
    const metrics = { resourceMetrics: [{ scopeMetrics: [{ metrics: [{ sum: { dataPoints: [{}] } }] }] }] };
    expect((await postOtlp(collector, logs, { signal: 'logs' })).body.partialSuccess).toEqual({
      rejectedLogRecords: '2',
      errorMessage: expect.stringContaining('OTEL_LOGS_EXPORTER=none'),
    });
    expect((await postOtlp(collector, metrics, { signal: 'metrics' })).body).toMatchObject({
      partialSuccess: { rejectedDataPoints: '1' },
    });
    const session = connect(collector.url).on('error', () => {});
    await eventually(() => expect(collector.stderr).toContain('OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf'));
    session.destroy();
  });
});

test('the root owes nothing to order, repeats, encoding, compression, a kill or a torn line', async () => {
  const id = newTraceId();
  const [first, second] = await Promise.all([
    collectorForTest({ flags: NEVER }),
    collectorForTest({ flags: NEVER }),
  ]);
  await send(first, ...refund(id));
  const [root, ...children] = refund(id);
  const compressed = (spans, encoding, compress) =>
    postOtlp(second, compress(toProtobuf(exportRequest(spans))), {
      headers: { 'content-encoding': encoding },
    });
  expect(await compressed([children[2], root], 'gzip', gzipSync)).toMatchObject({
    status: 200,
    body: Buffer.alloc(0),
  });
  await second.kill();
  appendFileSync(join(spools(second), `${id}.1`), `span ${spanId(2)} ${spanId(1)} local 5 5 5 ${id} {"tra`);
  await second.start();
  expect((await compressed(children.toReversed(), 'deflate', deflateSync)).status).toBe(200);
  await send(second, { ...root, traceId: id.toUpperCase(), attributes: root.attributes.toReversed() });
  await Promise.all([first.stop(), second.stop()]);
  const [one, other] = await Promise.all([first, second].map(({ out }) => tracedRun(join(out, id))));
  expect(other).toMatchObject({ root: one.root, spanIds: ids(1, 2, 3, 4), isAbandoned: false });
});

test('a trace with no root waits, over a stop too, and is then sealed as abandoned', async () => {
  const collector = await collectorForTest({ flags: AT_ONCE });
  const [orphaned, remote, mixed] = [newTraceId(), newTraceId(), newTraceId()];
  await send(
    collector,
    span(orphaned, 2),
    span(remote, 1, REMOTE_PARENT),
    span(remote, 2),
    span(mixed, 5, REMOTE_PARENT),
    span(mixed, 2),
  );
  await tracesSealed(collector, 2);
  await collector.stop();
  expect(runNames(collector)).toEqual([remote]);
  expect((await tracedRun(join(collector.out, remote))).isAbandoned).toBe(false);

  await collector.start({ flags: [...AT_ONCE, '--abandon-after', '0.1'] });
  await tracesSealed(collector);
  await send(collector, span(orphaned, 1));
  await tracesSealed(collector);
  const runs = [mixed, orphaned, `${orphaned}-2`].map((name) => tracedRun(join(collector.out, name)));
  expect(await Promise.all(runs)).toMatchObject([
    { isAbandoned: true, spanIds: ids(2, 5) },
    { isAbandoned: true, spanIds: ids(2) },
    { isAbandoned: false, spanIds: ids(1) },
  ]);
});

test("a server's span that was sealed first does not stand in for the root of the agent that called it", async () => {
  const collector = await collectorForTest({ flags: AT_ONCE });
  const id = newTraceId();
  await send(collector, span(id, 5, { parent: 4, flags: 0x301 }));
  await tracesSealed(collector);
  await send(collector, span(id, 6, { parent: 5 }));
  await tracesSealed(collector);
  await send(collector, span(id, 4));
  await collector.stop();
  await collector.start({ flags: [...AT_ONCE, '--abandon-after', '0.1'] });
  await tracesSealed(collector);
  const runs = [id, `${id}-2`, `${id}-3`].map((name) => tracedRun(join(collector.out, name)));
  expect((await Promise.all(runs)).map((run) => run.isAbandoned)).toEqual([false, false, true]);
});

test('a spool that a kill left after its seal is not recorded again, even with its bundle gone', async () => {
  const collector = await collectorForTest({ flags: NEVER });
  const id = newTraceId();
  await send(collector, span(id, 1));
  const spool = join(spools(collector), `${id}.1`);
  const left = `${readFileSync(spool, 'utf8')}run ${id} complete\n`;
  await collector.stop();
  writeFileSync(spool, left);
  rmSync(join(collector.out, id), { recursive: true });
  await collector.start();
  await collector.stop();
  expect([runNames(collector), readdirSync(spools(collector))]).toEqual([[], []]);
});

test('past --max-open-runs a request is to be retried, and --seal-on-exit seals every trace', async () => {
  const collector = await collectorForTest({
    log,
    flags: [...NEVER, '--max-open-runs', '2', '--seal-on-exit'],
  });
  const [whole, orphaned, refused] = [newTraceId(), newTraceId(), newTraceId()];
  await send(collector, span(whole, 2), span(orphaned, 2));
  expect(await postOtlp(collector, exportRequest([span(refused, 1), span(whole, 1)]))).toMatchObject({
    status: 429,
    retryAfter: '1',
    body: { code: 8, message: expect.stringContaining('--max-open-runs') },
  });
  expect((await collector.stop()).status).toBe(0);
  expect(readdirSync(collector.out).filter((name) => name.endsWith('.tlog-proof'))).toHaveLength(2);
  expect(await tracedRun(join(collector.out, whole))).toMatchObject({
    isAbandoned: false,
    spanIds: ids(1, 2),
  });
  expect((await tracedRun(join(collector.out, orphaned))).isAbandoned).toBe(true);
});

test('a trace that the log refuses is kept, --seal-on-exit says so, and the next start anchors it', async () => {
  const HOLDFAST_TOKEN = log.token.replace(/.$/, (last) => (last === 'A' ? 'E' : 'A'));
  const collector = await collectorForTest({
    log,
    flags: [...NEVER, '--seal-on-exit'],
    env: { HOLDFAST_TOKEN },
  });
  const id = newTraceId();
  await send(collector, span(id, 1));
  expect((await collector.stop()).status).toBe(3);
  expect(collector.stderr).toContain('its spans are kept');
  await collector.start({ env: log.env });
  expect((await collector.stop()).status).toBe(0);
  expect(readdirSync(collector.out).toSorted()).toEqual(['.collector', id, `${id}.tlog-proof`]);
});

test('with a full disk a request is to be retried, and its spans are then recorded once', async () => {
  const FULL_DISK = join(temporaryFolder(), 'full');
  const NODE_OPTIONS = `--import ${new URL('../../support/full-disk.js', import.meta.url).href}`;
  const collector = await collectorForTest({ flags: NEVER, env: { FULL_DISK, NODE_OPTIONS } });
  const [old, fresh] = [newTraceId(), newTraceId()];
  await send(collector, span(old, 2));
  writeFileSync(FULL_DISK, '');
  const spans = [span(old, 1), span(fresh, 1)];
  expect(await postOtlp(collector, exportRequest(spans))).toMatchObject({ status: 503, retryAfter: '1' });
  rmSync(FULL_DISK);
  await send(collector, ...spans);
  await collector.stop();
  const runs = await Promise.all([old, fresh].map((name) => tracedRun(join(collector.out, name))));
  expect(runs).toMatchObject([
    { spanIds: ids(1, 2), isAbandoned: false },
    { spanIds: ids(1), isAbandoned: false },
  ]);
});

test('a name claimed before a kill stays held, a damaged spool is owned up to, and old ids are forgotten', async () => {
  const collector = await collectorForTest({ flags: NEVER });
  const [claimed, damaged] = [newTraceId(), newTraceId()];
  await send(collector, span(claimed, 1), span(damaged, 1), span(damaged, 2));
  await collector.kill();
  appendFileSync(join(spools(collector), `${claimed}.1`), `run ${claimed} complete\n`);
  mkdirSync(join(collector.out, claimed));
  const spool = join(spools(collector), `${damaged}.1`);
  writeFileSync(`${spool}.new`, readFileSync(spool, 'utf8').replace('"span 2"', '\0'.repeat(8)));
  renameSync(`${spool}.new`, spool);
  const old = join(spools(collector), '../sealed', newTraceId());
  writeFileSync(old, '{}');
  utimesSync(old, 0, 0);

  await collector.start();
  await post(collector, '/runs', { name: claimed }).expect(409);
  await eventually(() => expect(existsSync(old)).toBe(false));
  await collector.stop();
  expect((await tracedRun(join(collector.out, claimed))).spanIds).toEqual(ids(1));
  const run = await tracedRun(join(collector.out, damaged));
  expect([run.isAbandoned, run.spanIds, run.notes('trace')]).toEqual([
    true,
    ids(1),
    [{ unreadable_lines: 1 }],
  ]);
});

test('a damaged line of resource and scope is counted once', async () => {
  const collector = await collectorForTest({ flags: NEVER });
  const id = newTraceId();
  await send(collector, span(id, 1));
  await collector.kill();
  const spool = join(spools(collector), `${id}.1`);
  writeFileSync(spool, readFileSync(spool, 'utf8').replace(/^(source \w+ )\{/, '$1\0'));
  await collector.start();
  await collector.stop();
  const run = await tracedRun(join(collector.out, id));
  expect([run.isAbandoned, run.spanIds, run.notes('trace')]).toEqual([
    true,
    ids(1),
    [{ unreadable_lines: 1 }],
  ]);
});

test('a trace too large for one run goes on in the next, and a span too large for any is rejected', async () => {
  const collector = await collectorForTest({ flags: NEVER });
  const id = newTraceId();
  // A comma counts as 33 bytes, so each of these counts as 20 MB.
  const large = (number, commas = 600_000) =>
    span(id, number, { attributes: toolAttributes('embed', Array(commas).fill(0), 'done') });
  const { body } = await postOtlp(
    collector,
    exportRequest([large(2), large(3), large(4), large(5, 1_100_000), span(id, 1)]),
  );
  expect(body.partialSuccess).toEqual({
    rejectedSpans: '1',
    errorMessage: expect.stringContaining('32 MiB'),
  });
  await collector.stop();
  const [first, second] = await Promise.all(
    [id, `${id}-2`].map((name) => tracedRun(join(collector.out, name))),
  );
  expect([first.spanIds, first.notes('trace')]).toEqual([ids(2, 3), [{ continued_in_next_run: true }]]);
  expect([second.spanIds, second.ops[0].request.length]).toEqual([ids(1, 4), 600_000]);
});
