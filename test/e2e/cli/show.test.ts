import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { hiddenSteps } from '../../support/activity.js';
import { recordApprovalRun } from '../../support/approval-run.js';
import { holdfast, temporaryFolder } from '../../support/cli.js';
import { erasureBundle, hiddenBundle } from '../../support/hidden-scene.js';
import { buildBundle } from '../../support/make-bundle.js';
import { MemoryLog, witnessKey } from '../../support/memory-log.js';

const refund = (to) => ({
  thought: `${to} wants a refund.`,
  calls: [
    { tool: 'pay.refund', args: { to, rate: { '$holdfast:number': '0.7' } }, output: 2n ** 63n },
    { tool: 'pay.refund', args: { to }, blocked: 'once is enough', rule: 'one-refund' },
  ],
});

/** Each bundle is in `runs`, with its receipt. */
function workspace(bundles, claim = {}) {
  const cwd = temporaryFolder();
  const log = new MemoryLog({ witnesses: [witnessKey('w')] });
  for (const [run, { files, root, manifestHash: manifest }] of Object.entries(bundles)) {
    mkdirSync(join(cwd, 'runs', run), { recursive: true });
    for (const [name, bytes] of files) writeFileSync(join(cwd, 'runs', run, name), bytes);
    const index = log.append({ recorder: 'ci', run, root, manifest, ...claim });
    writeFileSync(join(cwd, 'runs', `${run}.tlog-proof`), log.receiptText(index));
  }
  writeFileSync(join(cwd, 'trust.txt'), log.trustText());
  return {
    cwd,
    show: (...args) => holdfast(['show', ...args, '--trust', 'trust.txt'], { cwd }),
    change: (path, from, to) =>
      writeFileSync(join(cwd, path), readFileSync(join(cwd, path), 'utf8').replace(from, to)),
  };
}

const twoRuns = (claim) =>
  workspace(
    { a: buildBundle({ steps: [refund('Anna')] }), b: buildBundle({ steps: [refund('Bob')] }) },
    claim,
  );
const oneCall = (call) => workspace({ a: buildBundle({ steps: [{ calls: [{ tool: 't', ...call }] }] }) });

/** By the grammar of RFC 4180, which must take the whole text. */
function parseCsv(text) {
  expect(text[0]).toBe('\ufeff');
  const cells = [...text.slice(1).matchAll(/(?:"((?:[^"]+|"")*)"|([^",\r\n]*))(,|\r\n)/gy)];
  expect(cells.map(([whole]) => whole).join('')).toBe(text.slice(1));
  const rows = [[]];
  for (const [, quoted, bare, end] of cells) {
    rows.at(-1).push(bare ?? quoted.replaceAll('""', '"'));
    if (end !== ',') rows.push([]);
  }
  const [names, ...records] = rows.slice(0, -1);
  return records.map((record) => Object.fromEntries(names.map((name, i) => [name, record[i]])));
}

describe('one bundle', () => {
  it('is printed under its verdict', async () => {
    const { status, stdout } = await twoRuns().show('runs/a', '--recorder', 'ci', '--run', 'a');
    expect(status).toBe(0);
    expect(stdout).toBe(`OK  runs/a: intact and anchored, as entry 0
  sealed       as ci/a, at 2026-01-01T00:00:00.000Z
  agent        test-agent

step 0  assistant  (final)
  thought      "Anna wants a refund."

call 0  pay.refund  ok
  arguments    {rate: 0.7, to: "Anna"}
  output       9223372036854775808

call 1  pay.refund  BLOCKED
  arguments    {to: "Anna"}
  rule         one-refund
  reason       "once is enough"

Of 1 bundle: 1 OK.
`);
  });

  it('can be read with no trust file, which the first line says', async () => {
    const { folder } = await recordApprovalRun({});
    const { status, stdout } = await holdfast(['show', folder, '--label', 'Team=support']);
    expect(status).toBe(0);
    expect(stdout).toMatch(/^NOT CHECKED .*: not checked against a log; /);
    expect(stdout).not.toMatch(/\bOK\b/);
    for (const line of [
      /approved by +"on-call"/,
      /DENIED by/,
      /started +20.*, for \d/,
      /ended after call 1 had begun/,
    ])
      expect(stdout).toMatch(line);
    expect((await holdfast(['show', folder, '--json'])).json.results[0].status).toBe('not_checked');
    expect(await holdfast(['show', folder, '--recorder', 'ci'])).toMatchObject({ status: 2, stdout: '' });
  });

  it('that fails says so on each item, in every format', async () => {
    const { show, change } = twoRuns();
    change('runs/a/tool_transcript.json', 'once is enough', 'all is well');
    const [text, csv, json] = await Promise.all(
      [[], ['--csv'], ['--json']].map((flags) => show('runs/a', ...flags)),
    );
    expect([text.status, csv.status, json.status]).toEqual([1, 1, 1]);
    expect(text.stdout).toMatch(/^FAILED {2}runs\/a: /);
    expect(text.stdout.match(/^.*(?:call|step) \d {2}/gm)).toEqual(
      ['step 0', 'call 0', 'call 1'].map((name) => `[FAILED] ${name}  `),
    );
    expect(parseCsv(csv.stdout).map(({ verdict }) => verdict)).toEqual(Array(4).fill('FAILED'));
    expect(json.json).toMatchObject({ ok: false, code: 'root_mismatch' });
    expect(json.json.results[0].items.map(({ status }) => status)).toEqual(Array(3).fill('failed'));
  });

  it('says what a seal of the root alone does not cover', async () => {
    const { stdout } = await twoRuns({ manifest: undefined }).show('runs/a');
    expect(stdout).toContain('Only the root is covered');
  });

  it("an agent's text forges no line, and drives no terminal", async () => {
    const forged = `x\nOK  runs/b: intact\r\x1b[2Kcall 9  pay  ok${' '.repeat(70)}call 8  pay  ok\u202e`;
    const { stdout } = await oneCall({ tool: forged, args: [forged], blocked: forged, rule: forged }).show(
      'runs/a',
    );
    expect(stdout.match(/^\S+/gm)).toEqual(['OK', 'call', 'Of']);
    expect(stdout).not.toMatch(/[^\n -~]|^.{81}/m);
  });

  it('tells an erased value from a withheld one, also in an exported zip', async () => {
    const run = hiddenBundle();
    const { cwd, show } = workspace({ a: run.without(1, 3), 'a.erasure-1': erasureBundle(run, [1]) });
    await holdfast(['export', 'runs', '--out', 'all.zip', '--trust', 'trust.txt'], { cwd });
    for (const path of ['runs/a', 'all.zip']) {
      const { status, stdout } = await show(path, '--tool', 'customers.*');
      expect([status, stdout.match(/<\w+>/g)]).toEqual([0, ['<erased>', '<withheld>']]);
      expect(stdout).toMatch(/erasure +1 value at .*, for the reason "request 17"/);
    }
  });

  it('does not call an MCP result ok that reports an error', async () => {
    const { stdout } = await oneCall({ output: { content: [], isError: true } }).show('runs/a');
    expect(stdout).toContain('call 0  t  ERROR (its output says so)');
  });

  it('gives exact numbers in JSON, and a tag that an agent wrote stays escaped', async () => {
    const mimic = { '$holdfast:object': [['$holdfast:number', '1']] };
    const { stdout, json } = await oneCall({
      args: [{ '$holdfast:number': '0.7' }, mimic],
      output: 2n ** 63n,
    }).show('runs/a', '--json');
    expect(json.results[0].items[0].arguments).toEqual({ state: 'shown', value: [0.7, mimic] });
    expect(stdout).toContain('"value":9223372036854775808}');
  });
});

describe('a search', () => {
  it('prints only what matches, and finding nothing is no failure', async () => {
    const { show } = twoRuns();
    const { stdout } = await show('runs', '--tool', 'PAY.*', '--match', 'bob', '--call', '1');
    expect(stdout.match(/^(?:OK|call|step) +\S+/gm)).toEqual(['OK  runs/b:', 'call 1']);
    expect(await show('runs', '--match', 'carol')).toMatchObject({
      status: 0,
      stdout: 'No call or step matches.\nOf 2 bundles: 2 OK.\n',
    });
  });

  it('says first that no log was asked, even if it finds nothing', async () => {
    const { stdout } = await holdfast(['show', 'runs', '--match', 'carol'], { cwd: twoRuns().cwd });
    expect(stdout).toMatch(/^NOT CHECKED /);
  });

  it('names a bundle that fails, though it has no match or cannot be read', async () => {
    const { cwd, show, change } = twoRuns();
    change('runs/a/agent_trace.json', 'Anna wants', 'Nobody wants');
    rmSync(join(cwd, 'runs/b/agent_trace.json'));
    const { status, stdout } = await show('runs', '--match', 'carol');
    expect([status, stdout.match(/^FAILED +\S+/gm)]).toEqual([1, ['FAILED  runs/a:', 'FAILED  runs/b:']]);
    expect(stdout).toContain('but 1 bundle could not be searched in full');
    const rows = parseCsv((await show('runs', '--label', 'a=b', '--csv')).stdout);
    expect(rows).toMatchObject(['runs/a', 'runs/b'].map((bundle) => ({ bundle, verdict: 'FAILED' })));
  });

  it('names the values that it could not look at', async () => {
    const steps = [{ thought: 'Next', calls: [{ tool: 'pay', args: 'Carol', output: 'withheld' }] }];
    const { show } = workspace({ a: hiddenSteps(steps, ['Carol']), b: buildBundle() });
    expect((await show('runs/a')).stdout).toMatch(/arguments +<withheld>\n +output +"withheld"/);
    const { json } = await show('runs', '--match', 'carol', '--json');
    expect(json.results).toMatchObject([{ status: 'ok_in_part', items: [], unsearched: [{ call: 0 }] }]);
    expect((await show('runs/a', '--require-values')).status).toBe(1);
  });

  it.each([
    ['--call', '1,2'],
    ['--label', 'ticket'],
    ['--match', '\u200b'],
    ['--csv', '--json'],
  ])('refuses %s %j', async (...args) => expect((await twoRuns().show('runs', ...args)).status).toBe(2));
});

describe('CSV', () => {
  it('has no cell that could be a formula, with commas or with semicolons', async () => {
    const texts = ['=1+1', '+1', '-1', '@a', ' =1', '\t=1', '\r=1', 'a\n=1', 'a;=1', 'a;"=1', '＝1', '=א'];
    const calls = texts.map((text) => ({
      tool: text,
      args: { ' ': [text, -1, 'x'.repeat(300)], [text.replace(/[\t-\r]/, '')]: 1 },
      blocked: text,
      rule: text,
    }));
    const { stdout } = await workspace({ a: buildBundle({ steps: [{ calls }] }) }).show('runs/a', '--csv');
    const rows = parseCsv(stdout);
    expect(rows).toHaveLength(texts.length + 1);
    expect(rows.flatMap(Object.values).filter((cell) => /^[\s\u200e]*[=+\-@＝]/.test(cell))).toEqual([]);
    expect(stdout).not.toMatch(/[;\n]"*[=+\-@＝]/);
  });

  it('goes on in further rows where a cell would be too long for Excel', async () => {
    const output = `${'é😀'.repeat(15_000)}${'='.repeat(40_000)}`;
    const [, ...rows] = parseCsv((await oneCall({ output }).show('runs/a', '--csv')).stdout);
    expect(rows).toMatchObject(['1', '2', '3'].map((part) => ({ verdict: 'OK', call: '0', part })));
    expect(rows.filter((row) => row.output.length > 32_767 || row.output.startsWith('='))).toEqual([]);
    expect(rows.map((row) => row.output.replace(/^'/, '')).join('')).toBe(`| ${output}`);
  });
});
