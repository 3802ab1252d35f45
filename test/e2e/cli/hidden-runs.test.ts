import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { holdfast, HOLDFAST_BIN } from '../../support/cli.js';
import { SEED } from '../../support/fuzz.js';
import { filesWith, hiddenBundle, openingsIn } from '../../support/hidden-files.js';
import { connect } from '../../support/mcp-client.js';
import { serveHttp, serveSdk1 } from '../../support/mcp-http.js';
import { call } from '../../support/mcp-scene.js';
import { newOut, policyFile, record } from '../../support/recorded-run.js';
import { PROJECT } from '../../support/shell.js';

const SECRET = 'Ada-Lovelace-4711';
const VALUES = fc.sample(fc.jsonValue({ maxDepth: 2 }), { seed: SEED, numRuns: 10 });
const SERVER = ['--', process.execPath, join(PROJECT, 'test/support/mcp-server.js')];

/** A copy that lacks the openings of the values for which `isGone`. */
function without(folder, isGone) {
  const copy = newOut();
  cpSync(folder, copy, { recursive: true });
  const kept = openingsIn(folder).filter(({ value }) => !isGone(value));
  writeFileSync(join(copy, 'hidden_values.jsonl'), kept.map((line) => `${JSON.stringify(line)}\n`).join(''));
  return copy;
}

test.each(['local', 'remote'])(
  'record --hide hides the calls to a %s server, and so does its replay',
  async (kind) => {
    const server = kind === 'local' ? SERVER : ['--url', (await serveSdk1()).url];
    async function session(...flags) {
      const out = newOut();
      const args = [HOLDFAST_BIN, 'record', '--out', out, ...flags, ...server];
      const { client, stderr } = await connect({ command: process.execPath, args });
      const told = [];
      for (const any of VALUES)
        told.push(await client.callTool({ name: 'echo', arguments: { [SECRET]: [SECRET, any] } }));
      await client.close();
      expect(await stderr).toContain('sealed');
      expect(filesWith(out, SECRET)).toEqual(['hidden_values.jsonl']);
      return { out, told, root: (await hiddenBundle(out)).root };
    }
    const live = await session('--hide');
    expect(await session('--replay', live.out)).toMatchObject({ told: live.told, root: live.root });
  },
);

test("record --hide keeps a remote server's words on a call off stderr", async () => {
  const { url } = await serveHttp((_, response) => {
    response.writeHead(400, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ error: { message: `no customer ${SECRET}` } }));
  });
  const said = async (...flags) =>
    (await holdfast(['record', '--out', newOut(), '--url', url, ...flags], { input: call(1) })).stderr;
  expect(await said()).toContain(SECRET);
  const stderr = await said('--hide');
  expect([stderr.includes('answered HTTP 400'), stderr.includes(SECRET)]).toEqual([true, false]);
});

test.each(['local', 'remote'])(
  'record --hide quotes no line that it rejects, with a %s server',
  async (kind) => {
    const noise =
      kind === 'local' ? `looking up ${SECRET}\n{"who":"${SECRET}"}` : `{"who":"${SECRET}","score":NaN}`;
    const reply = (_, response) => response.writeHead(200, { 'content-type': 'application/json' }).end(noise);
    const program = `process.stdin.once('data', () => (console.log(${JSON.stringify(noise)}), process.exit()))`;
    const server =
      kind === 'local' ? ['--', process.execPath, '-e', program] : ['--url', (await serveHttp(reply)).url];
    const deep = `${`{"${SECRET}":`.repeat(200)}1${'}'.repeat(200)}`;
    const input = `${SECRET} {\n${call(1, `"name":"echo","arguments":${deep}`)}${call(2)}`;
    const warnings = async (...flags) => {
      const { stderr } = await holdfast(['record', '--out', newOut(), ...flags, ...server], { input });
      return stderr.split('\n').filter((line) => /is not JSON|a call of echo failed/.test(line));
    };
    const [plain, hidden] = [await warnings(), await warnings('--hide')];
    expect(plain.filter((line) => line.includes(SECRET)).length).toBeGreaterThanOrEqual(3);
    expect([hidden.length, hidden.filter((line) => line.includes(SECRET))]).toEqual([plain.length, []]);
  },
);

const calls = async (hide, ...values) => {
  const agent = async (run) => {
    run.note({ thought: 'plan' });
    await Promise.all(values.map((value) => run.tool('echo', async () => 'ok')(value)));
  };
  return (await record(agent, { hide })).folder;
};
const drift = async (a, b) => {
  const { status, json } = await holdfast(['drift', a, b, '--json']);
  return { status, ...json };
};

test('drift compares the opened values, also of a hidden run and a plain one', async () => {
  const hidden = await calls(true, 'a', 'b');
  for (const hide of [true, false]) {
    const same = await drift(hidden, await calls(hide, 'a', 'b'));
    expect(same).toMatchObject({ status: 0, drifted: false, settings: [], issues: [] });
    const other = await drift(hidden, await calls(hide, 'a', 'c'));
    expect(other).toMatchObject({ status: 1, settings: [], first: { call: 1, before: '"b"', after: '"c"' } });
  }
});

test('drift never takes a value that is gone for the same, nor for another', async () => {
  const whole = await calls(true, 'a', 'b');
  const erased = without(whole, (value) => value === 'b');
  const lookalike = { '$holdfast:hidden': openingsIn(whole).find(({ value }) => value === 'b').digest };
  for (const second of ['b', 'c', lookalike, '(withheld or erased)']) {
    const found = await drift(erased, await calls(false, 'a', second));
    expect(found).toMatchObject({ status: 3, code: 'drift_undecided', drifted: null, withheld: 1 });
  }
  const elsewhere = await drift(erased, await calls(true, 'x', 'b'));
  expect(elsewhere).toMatchObject({ status: 1, withheld: 1, counts: { request: 1 }, first: { call: 0 } });
  expect(await drift(erased, await calls(true, 'a'))).toMatchObject({ status: 1 });
  expect(await drift(erased, whole)).toMatchObject({ status: 0 });
  const { status, stdout } = await holdfast(['drift', erased, erased]);
  expect([status, stdout]).toEqual([0, expect.stringContaining('1 hidden value is withheld or erased')]);
});

test('policy check judges the opened arguments, and cannot tell only where it needs those that are gone', async () => {
  const blocking = (rule) =>
    policyFile('schema_version = 2\ndefault = "allow"', { verdict: 'block', ...rule });
  const check = async (rule, folder) => (await holdfast(['policy', 'check', blocking(rule), folder])).status;
  const whole = await calls(true, { cents: 500 });
  const withheld = without(whole, () => true);
  const statuses = [];
  for (const when of ['args.cents > 100', 'args.cents > 900', 'has(args.cents)', 'type(args) == string'])
    statuses.push([
      await check({ tool_pattern: 'echo', when }, whole),
      await check({ tool_pattern: 'echo', when }, withheld),
    ]);
  expect(statuses).toEqual([
    [1, 3],
    [0, 3],
    [1, 3],
    [0, 3],
  ]);
  expect(await check({ tool_pattern: 'other', when: 'args.cents > 100' }, withheld)).toBe(0);
  expect(await check({ tool_pattern: 'echo' }, withheld)).toBe(1);
});
