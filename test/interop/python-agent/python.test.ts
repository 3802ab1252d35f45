import { execFile, fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request as forward } from 'node:http';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { collectorForTest, contentsOf } from '../../e2e/collector/scene.ts';
import { holdfast, temporaryFolder } from '../../support/cli.js';
import { cleanEnvironment, startLog } from '../../support/log-process.js';
import { PROJECT } from '../../support/shell.js';
import { runNames, tracedRun } from '../../support/traced-run.ts';
import { pythonWithAgents } from './python.js';

const EXAMPLES = join(PROJECT, 'examples/python');
const POLICY = ['--policy', join(EXAMPLES, 'policy.toml')];
const LOST = 'order 4711 was lost in the post';

let venv, log, model, MODEL_PORT;
beforeAll(async () => {
  venv = pythonWithAgents();
  log = await startLog();
  const options = { env: { MODEL_PORT: '0' }, execArgv: [], silent: true };
  model = fork(join(PROJECT, 'examples/agents/mock-model.js'), options);
  [, MODEL_PORT] = /:(\d+)/.exec(await once(model.stdout, 'data'));
});
afterAll(() => {
  model.kill();
  return log.remove();
});

/** With no OPENAI_API_KEY, the Agents SDK sends no traces of its own. */
function run([program, ...args], env = {}) {
  return promisify(execFile)(program, args, {
    cwd: temporaryFolder(),
    env: cleanEnvironment({ MODEL_PORT, PYTHONDONTWRITEBYTECODE: '1', ...env }),
  });
}

async function verifiedAs(collector, name) {
  const args = ['verify', join(collector.out, name), '--recorder', 'local', '--run', `support/${name}`];
  const { status, stdout, stderr } = await holdfast(args, { env: log.env });
  expect(status, stdout + stderr).toBe(0);
  return stdout.split('\n')[0];
}

async function traced(instrumentation, env) {
  const collector = await collectorForTest({ log, flags: ['--run-prefix', 'support', '--idle', '3600'] });
  const { stdout } = await run([venv.instrument, venv.python, join(EXAMPLES, 'agent.py')], {
    PYTHONPATH: venv[instrumentation],
    OTEL_SERVICE_NAME: 'support-agent',
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/protobuf',
    ...env,
  });
  expect(stdout).toContain('refunded 4711');
  await collector.stop();
  const names = runNames(collector);
  expect(names).toEqual([expect.stringMatching(/^[\da-f]{32}$/)]);
  expect(await verifiedAs(collector, names[0])).toContain('observed, not gated');
  const recorded = await tracedRun(join(collector.out, names[0]));
  expect(recorded).toMatchObject({ agent: 'support-agent', isAbandoned: false });
  const tools = recorded.ops.map((op) => op.tool_name);
  expect(tools).toEqual(['model.mock', 'look_up', 'model.mock', 'refund', 'model.mock']);
  return { ops: recorded.ops, stderr: collector.stderr };
}

test.each([
  ['openinference', {}],
  [
    'genai',
    {
      OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: 'SPAN_ONLY',
      OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip',
    },
  ],
])('an agent that %s traces, with variables alone, is anchored with its content', async (name, env) => {
  const { ops, stderr } = await traced(name, env);
  expect(ops[1]).toMatchObject({ request: { order: 4711 }, outcome: { output: LOST } });
  expect(JSON.stringify(ops[0].request)).toContain('Where is order 4711?');
  expect(JSON.stringify(ops[4].outcome)).toContain('the shop says refunded');
  expect(stderr).not.toContain('without content');
});

test('content that goes into log events is recorded as not captured, and the collector names the switch', async () => {
  const { ops, stderr } = await traced('genai', {
    OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: 'EVENT_ONLY',
  });
  expect(ops.map((op) => Object.keys(op.request))).toEqual(Array(5).fill(['not_captured']));
  expect(stderr).toContain('discards logs');
  expect(stderr).toMatch(/without content.*CAPTURE_MESSAGE_CONTENT=SPAN_ONLY/);
});

test('the gated agent is refused its refund, and its run is anchored', async () => {
  const HOLDFAST_COLLECTOR_TOKEN = 'a-secret';
  const flags = ['--run-prefix', 'support', ...POLICY];
  const collector = await collectorForTest({ log, flags, env: { HOLDFAST_COLLECTOR_TOKEN } });
  const env = {
    HOLDFAST_COLLECTOR_URL: `${collector.url}/`,
    HOLDFAST_COLLECTOR_TOKEN,
    OPENAI_AGENTS_DISABLE_TRACING: '1',
  };
  const { stdout } = await run([venv.python, join(EXAMPLES, 'gated_agent.py')], env);
  expect(stdout).not.toContain('refunded 4711');
  expect(stdout).toContain('only a person may refund an order');
  expect(await verifiedAs(collector, 'ticket-4711')).not.toContain('observed');
  expect((await contentsOf(join(collector.out, 'ticket-4711'))).ops).toMatchObject([
    { tool_name: 'look_up', request: { order: 4711 }, outcome: { output: LOST } },
    { tool_name: 'refund', disposition: 'blocked', rule_id: 'no-refunds' },
  ]);
});

/** Passes each request on, but drops the first reply for each of `lost`, and refuses `refused`. */
async function unreliableWayTo({ port }, { lost, refused }) {
  const server = createServer((request, reply) => {
    const { url: path, method, headers } = request;
    if (path.endsWith(refused.path) && refused.after-- <= 0) return void reply.writeHead(500).end('broken');
    const loses = lost.delete(path.split('/').at(-1));
    const answer = (answered) =>
      loses ? reply.destroy() : answered.pipe(reply.writeHead(answered.statusCode));
    request.pipe(forward({ host: '127.0.0.1', port, path, method, headers }, answer));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

test('the client needs only Python, retries without doubling, uses no proxy and fails closed', async () => {
  expect(readFileSync(join(EXAMPLES, 'holdfast_run.py'), 'utf8').split('\n').length).toBeLessThan(60);
  const collector = await collectorForTest({ flags: POLICY });
  const faults = { lost: new Set(['runs', 'calls']), refused: { path: '/calls', after: 3 } };
  const script = `
from holdfast_run import Run
with Run(ticket="7") as run:
    @run.tool
    def divide(a, b=2):
        print("ran")
        return {"quotient": a / b, "odd": [float("nan"), {1}]}
    for args in [(1,), (1, 0), (3,)]:
        try: divide(*args)
        except Exception as error: print(type(error).__name__)`;
  const HOLDFAST_COLLECTOR_URL = await unreliableWayTo(collector, faults);
  // A proxy that would answer 404. With -S, Python has no installed package.
  const env = { PYTHONPATH: EXAMPLES, HOLDFAST_COLLECTOR_URL, http_proxy: log.url };
  const { stdout } = await run([venv.python, '-S', '-c', script], env);
  expect(stdout).toBe('ran\nran\nZeroDivisionError\nRuntimeError\n');
  const names = runNames(collector);
  expect([names.length, faults.lost.size]).toEqual([1, 0]);
  expect((await contentsOf(join(collector.out, names[0]))).ops).toMatchObject([
    { request: { a: 1, b: 2 }, outcome: { output: { odd: ['NaN', '{1}'] } } },
    { outcome: { error: { message: expect.stringContaining('ZeroDivisionError') } } },
  ]);
});

test('the client hands back a result that is too large or no JSON, and records its start', async () => {
  const collector = await collectorForTest();
  const script = `
from holdfast_run import Run
with Run("odd") as run:
    for value in [{(1, 2): 3}, "x" * 2**24]:
        print(run.tool(lambda: value)() is value)`;
  const env = { PYTHONPATH: EXAMPLES, HOLDFAST_COLLECTOR_URL: collector.url };
  expect((await run([venv.python, '-S', '-c', script], env)).stdout).toBe('True\nTrue\n');
  expect((await contentsOf(join(collector.out, 'odd'))).ops.map(({ outcome }) => outcome.output)).toEqual([
    { shortened_repr: '{(1, 2): 3}' },
    { shortened_repr: `'${'x'.repeat(99_999)}` },
  ]);
});

test('the client refuses a tool that yields, and records the exception that ends a run', async () => {
  const collector = await collectorForTest();
  const script = `
from holdfast_run import Run
def rows(): yield 1
with Run("crash") as run: run.tool(rows)`;
  const env = { PYTHONPATH: EXAMPLES, HOLDFAST_COLLECTOR_URL: collector.url };
  await expect(run([venv.python, '-S', '-c', script], env)).rejects.toThrow('TypeError: rows yields');
  expect((await contentsOf(join(collector.out, 'crash'))).steps).toMatchObject([
    { role: 'exception', thought: expect.stringContaining('rows yields') },
  ]);
});

test.each(['protobuf', 'json'])(
  "every field that Python's classes write in %s is recorded",
  async (encoding) => {
    const collector = await collectorForTest();
    const { stdout } = await run([
      venv.python,
      join(import.meta.dirname, 'encode.py'),
      String(collector.port),
      encoding,
    ]);
    expect(JSON.parse(stdout)).toMatchObject([
      { partialSuccess: { rejectedSpans: '1', errorMessage: 'traceId is missing or all zeros' } },
      { partialSuccess: { rejectedLogRecords: '2' } },
      { partialSuccess: { rejectedDataPoints: '5' } },
      { code: 3, message: expect.stringContaining('cut short') },
    ]);
    await collector.stop();
    const { notes } = await tracedRun(join(collector.out, 'ab'.repeat(16)));
    const having = (dropped) => ({ attributes: { yes: true }, dropped_attributes_count: dropped });
    expect(notes('source')).toEqual([
      {
        source: 0,
        resource: { ...having(7), schema_url: 'resource schema' },
        scope: { name: 'library', version: '1.2', ...having(6), schema_url: 'scope schema' },
      },
    ]);
    expect(notes('span')).toEqual([
      {
        trace_id: 'ab'.repeat(16),
        span_id: 'cd'.repeat(8),
        parent_span_id: 'ef'.repeat(8),
        trace_state: 'a=b',
        flags: 0x301,
        name: '\uFEFFgrüß 🙂\n',
        kind: 'client',
        start_time_unix_nano: '9223372036854775809',
        end_time_unix_nano: '18446744073709551615',
        attributes: {
          least: -(2n ** 63n),
          zero: 0,
          no: false,
          empty: '',
          tenth: 0.1,
          nan: { doubleValue: 'NaN' },
          low: { doubleValue: '-Infinity' },
          raw: { bytesValue: '//4=' },
          unset: null,
          nested: [{ yes: true }, []],
        },
        dropped_attributes_count: 1,
        dropped_events_count: 2,
        dropped_links_count: 3,
        events: [{ name: 'retry', time_unix_nano: '7', ...having(4) }],
        links: [
          { trace_id: '01'.repeat(16), span_id: '02'.repeat(8), trace_state: 'c=d', flags: 1, ...having(5) },
        ],
        status: { code: 'error', message: 'failed' },
        source: 0,
      },
    ]);
  },
);
