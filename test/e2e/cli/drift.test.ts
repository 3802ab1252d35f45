import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { holdfast, temporaryFolder } from '../../support/cli.js';
import { makeBundle } from '../../support/make-bundle.js';
import { approval, end, start, writeScriptedBundle } from '../../support/scripted-run.js';
import { describeShared, sharedPath } from '../../support/shared.js';

const get = { tool: 'orders.get', args: { id: 1 }, output: { cents: 4900 } };
const pay = { tool: 'payments.refund', args: { cents: 4900 }, output: 'sent' };
const run = (call = pay, thought = 'Refund it.') => ({
  steps: [
    { thought: 'Look.', calls: [get] },
    { thought, calls: [call] },
  ],
});

/** Makes the bundles `a` and `b`, and gives what compares them. */
function pair(b, a = run()) {
  const cwd = temporaryFolder();
  makeBundle(join(cwd, 'a'), a);
  makeBundle(join(cwd, 'b'), b);
  const edit = (file, from, to) =>
    writeFileSync(join(cwd, file), readFileSync(join(cwd, file), 'utf8').replace(from, to));
  return { cwd, edit, drift: (...flags) => holdfast(['drift', 'a', 'b', ...flags], { cwd }) };
}

test('one run under two agent names has no drift', async () => {
  const { drift } = pair({ ...run(), agent: 'other' });
  expect(await drift()).toMatchObject({ status: 0, stdout: expect.stringContaining('No drift'), stderr: '' });
  expect((await drift('--json')).json).toMatchObject({ ok: true, drifted: false, counts: {}, issues: [] });
});

test('it shows where the runs first differ, and where their calls do, as the manual says', async () => {
  const { drift } = pair(run({ ...pay, args: { cents: 2450 } }, 'Refund half.'));
  const manual = readFileSync(new URL('../../../docs/reference/cli.md', import.meta.url), 'utf8');
  const shown = /^\$ holdfast drift a b\n(.*?)```/ms.exec(manual)[1];
  expect(await drift()).toEqual({ status: 1, stdout: shown, stderr: '' });
  expect((await drift('--json')).json).toMatchObject({
    ok: false,
    code: 'drifted',
    first: { kind: 'thought', step: 1 },
    firstInCalls: {
      kind: 'request',
      call: 1,
      tool: 'payments.refund',
      path: 'arguments.cents',
      before: '4900',
      after: '2450',
    },
    counts: { thought: 1, request: 1 },
    issues: [{ type: 'tool_request_mismatch', index: 1 }],
  });
});

test.each([
  ['they call different tools', run({ ...pay, tool: 'payments.send' })],
  ['the tool answered differently', run({ ...pay, output: 'queued' })],
  ['only B saw the call fail', run({ ...pay, error: 'no funds' })],
  ['only B had the call refused', run({ ...pay, blocked: 'no refunds' })],
  ['only A makes this call', { steps: [run().steps[0], { thought: 'Refund it.' }] }],
  ['only A makes this call', { steps: run().steps.slice(0, 1) }],
  ['it comes at another place', { steps: run().steps.toReversed() }],
  ['All that happened in them is the same', { ...run(), seed: 1 }],
])('it says: %s', async (words, b) => {
  expect(await pair(b).drift()).toMatchObject({ status: 1, stdout: expect.stringContaining(words) });
});

const starts = [start(0, 'a'), start(1, 'b')];
test.each([
  [
    'parallel calls ended in another order',
    [...starts, end(0, 'a'), end(1, 'b')],
    [...starts, end(1, 'b'), end(0, 'a')],
  ],
  ['only the timing of their calls differs', [end(0)], [start(0), end(0)]],
  ['only B has a decision on the call', [end(0)], [start(0), approval(0, true), end(0)]],
  ['only B calls this step final', [end(0)], [{ ...end(0), is_final: true }]],
])('it says: %s', async (words, a, b) => {
  const folders = [a, b].map((script) => writeScriptedBundle(temporaryFolder(), script).folder);
  expect(await holdfast(['drift', ...folders])).toMatchObject({
    status: 1,
    stdout: expect.stringContaining(words),
  });
});

test("a bundle's text cannot drive the terminal or forge a line", async () => {
  const text = '\u001b[2J\u009b\u202e\nNo drift';
  const calling = (value) => run({ tool: text, args: { '\u009b\u202e': value } }, value);
  const { stdout } = await pair(calling(text), calling('')).drift();
  expect(stdout).toContain('\\u001b[2J\\u009b\\u202e\\nNo drift');
  expect(stdout).not.toMatch(/[\u001b\u009b\u202e]|^No drift/m);
});

test('an edited bundle is called so, and the edit is shown', async () => {
  const { drift, edit } = pair(run());
  edit('b/agent_trace.json', 'Refund it', 'Keep it');
  expect((await drift()).stdout).toMatch(/FAILS ITS OWN CHECKS.*B {2}"Keep it."/s);
  expect((await drift('--json')).json).toMatchObject({
    code: 'bundle_not_intact',
    drifted: true,
    b: { intact: false },
  });
});

test('changed line ends are named, and are no drift', async () => {
  const { drift, edit } = pair(run());
  edit('b/meta.json', '\n', '\r\n');
  expect(await drift()).toMatchObject({ status: 1, stdout: expect.stringMatching(/CRLF.*No drift/s) });
});

test('what cannot be compared is named', async () => {
  const { cwd, edit } = pair(run());
  edit('b/agent_trace.json', '[', '');
  for (const [paths, status, code, words] of [
    ['a c', 2, 'not_found', 'c does not exist'],
    ['. a', 2, 'not_a_bundle', '.: this is not'],
    ['a', 2, 'usage', 'missing required argument'],
    ['a b', 1, 'malformed_json', 'b: agent_trace.json'],
  ]) {
    const result = await holdfast(`drift ${paths} --json`.split(' '), { cwd });
    expect({ status: result.status, ...result.json }).toEqual({
      status,
      ok: false,
      code,
      message: expect.stringContaining(words),
    });
  }
});

describeShared("the reference's bundles", () => {
  const compare = async (...bundles) =>
    (await holdfast(['drift', ...bundles.map((name) => sharedPath('bundles', name)), '--json'])).json;

  test('of its drift demo give its issues', async () => {
    const report = JSON.parse(
      readFileSync(sharedPath('bundles/valid/demo-regressed-faults/drift_report.json'), 'utf8'),
    );
    expect((await compare('valid/demo-baseline-faults', 'valid/demo-regressed-faults')).issues).toEqual(
      report.issues,
    );
  });

  test('of the trace kind are compared line by line', async () => {
    expect(await compare('valid/non-agent', 'edited/non-agent-changed-event')).toMatchObject({
      drifted: true,
      counts: { event: 1 },
    });
  });
});
