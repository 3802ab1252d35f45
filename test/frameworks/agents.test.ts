import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { diffLines } from 'diff';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { holdfast, HOLDFAST_BIN, temporaryFolder } from '../support/cli.js';
import { installExample } from '../support/example-packages.js';
import { recordedOps } from '../support/recorded-ops.js';
import { textIn } from '../support/recorded-run.js';
import { PROJECT, runShell } from '../support/shell.js';

const MODEL = 'http.127.0.0.1';
const REFUNDED = 'shop: refunded 4711\n';
const DONE =
  'Done – the shop says {"order":4711,"cents":1999,"receipt":"https://shop.example/refunds/4711"}\n';

/** `starts`: the argument of each process in turn. `calls`: the recorded ones, in the order in which they start. */
const AGENTS = [
  {
    name: 'ai-sdk',
    changed: 6,
    starts: [''],
    printed: `… depot\n… van\n… door\nDone – the shop says {"place":"door"}\n${DONE}`,
    effects:
      ['depot', 'van', 'door'].map((place) => `shop: traced 4711 to the ${place}\n`).join('') + REFUNDED,
    calls: [MODEL, 'parcels.track', MODEL, MODEL, 'payments.refund', MODEL],
    recorded: 'Where is order 4711?',
  },
  {
    name: 'langgraph',
    changed: 6,
    starts: ['', 'yes'],
    printed: `Refund order 4711?\n${DONE}`,
    effects: REFUNDED,
    calls: [MODEL, 'payments.refund', 'payments.refund', MODEL],
    recorded: 'GraphInterrupt',
  },
  {
    name: 'openai-agents',
    changed: 6,
    starts: [''],
    printed: `refunds: ${DONE}`,
    effects: REFUNDED,
    calls: [MODEL, MODEL, 'payments.refund', MODEL],
    recorded: 'triage hands off to refunds',
  },
];

const page = textIn(PROJECT, 'docs/guides/frameworks.md');
const blocksIn = (language) =>
  [...page.matchAll(/^```(\w+)\n(.*?)^```$/gms)]
    .filter((match) => match[1] === language)
    .map((match) => match[2]);

let examples;
beforeAll(async () => void (examples = await installExample('agents')));

async function startModel() {
  const child = fork(join(examples, 'mock-model.js'), {
    env: { MODEL_PORT: '0' },
    execArgv: [],
    silent: true,
  });
  onTestFinished(() => void child.kill());
  const requests = [];
  child.on('message', (request) => requests.push(request));
  const [, port] = /:(\d+)/.exec(await once(child.stdout, 'data'));
  return { port, requests, stop: () => (child.kill(), once(child, 'close')) };
}

/** Runs each process in a new folder, and with none of the developer's settings, which could turn tracing on. */
async function runAgent(file, starts, env) {
  const cwd = temporaryFolder();
  const settings = Object.entries(env).map(([name, value]) => `${name}='${String(value)}'`);
  const node = `env -i ${settings.join(' ')} '${process.execPath}' '${join(examples, file)}'`;
  const { status } = await runShell(starts.map((start) => `${node} ${start} >>out 2>>err`).join('\n'), cwd);
  return { status, printed: textIn(cwd, 'out'), effects: textIn(cwd, 'err') };
}

test.each(AGENTS)('recording $name changes $changed lines', ({ name, changed }) => {
  const parts = diffLines(textIn(examples, `${name}.js`), textIn(examples, `${name}.recorded.js`));
  // A line that is rewritten counts once; so does one that is only added, or only removed.
  const rewritten = (i) => (parts[i + 1]?.added ? parts[i + 1].count : 0);
  const counts = parts.map(({ added, removed, count }, i) =>
    added ? count : removed ? Math.max(0, count - rewritten(i)) : 0,
  );
  expect(counts.reduce((sum, count) => sum + count)).toBe(changed);
});

test.each(AGENTS)(
  '$name does the same when recorded, and replays to the same root with no model and no tools',
  async ({ name, starts, printed, effects, calls, recorded }) => {
    const model = await startModel();
    const MODEL_PORT = model.port;
    const [live, again] = ['live', 'again'].map((folder) => join(temporaryFolder(), folder));
    const file = `${name}.recorded.js`;
    expect(await runAgent(`${name}.js`, starts, { MODEL_PORT })).toEqual({ status: 0, printed, effects });
    expect(await runAgent(file, starts, { MODEL_PORT, OUT: live })).toEqual({ status: 0, printed, effects });

    await model.stop();
    const each = calls.filter((tool) => tool === MODEL).length;
    expect(model.requests).toHaveLength(2 * each);
    expect(model.requests.slice(each)).toEqual(model.requests.slice(0, each));

    const { json } = await holdfast(['verify', live, '--unanchored', '--json']);
    expect(json).toMatchObject({ ok: true, calls: { executed: calls.length } });
    const ops = (await recordedOps(live)).toSorted((a, b) => a.tool_call_idx - b.tool_call_idx);
    expect(ops.map((op) => op.tool_name)).toEqual(calls);
    const stored = textIn(live, 'agent_trace.json') + textIn(live, 'tool_transcript.json');
    expect(stored).toContain(recorded);
    expect(stored).not.toContain('sk-example-key');

    const replayed = await runAgent(file, starts, { MODEL_PORT, OUT: again, REPLAY: live, SHOP: 'closed' });
    expect(replayed).toEqual({ status: 0, printed, effects: '' });
    expect(textIn(again, 'witness_root.txt')).toBe(textIn(live, 'witness_root.txt'));
  },
);

test("the manual's commands record a run, and replay it with no drift", async () => {
  const [install, commands] = blocksIn('sh');
  expect(install).toBe(
    'npm ci --ignore-scripts --prefix examples/agents\nnode examples/agents/mock-model.js\n',
  );
  const cwd = temporaryFolder();
  mkdirSync(join(cwd, 'node_modules/.bin'), { recursive: true });
  symlinkSync(HOLDFAST_BIN, join(cwd, 'node_modules/.bin/holdfast'));
  symlinkSync(join(PROJECT, 'examples'), join(cwd, 'examples'));
  const { status, output } = await runShell(commands, cwd, { MODEL_PORT: (await startModel()).port });
  expect(status, output).toBe(0);
  expect(output.split(REFUNDED)).toHaveLength(2);
});

test('the manual shows lines that the examples have', () => {
  const shown = blocksIn('js').flatMap((text) => text.split('\n'));
  const source = AGENTS.map(({ name }) => textIn(examples, `${name}.recorded.js`)).join('');
  expect(shown.length).toBeGreaterThan(6);
  expect(shown.filter((line) => !source.includes(line.trim()))).toEqual([]);
});
