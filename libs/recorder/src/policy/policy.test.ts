import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { inspectBundle } from '#bundle';
import { folderFiles } from '#bundle/node';
import { damagedTexts, expectValueOrTypedError } from '../../../../test/support/fuzz.js';
import { describeShared, sharedPath } from '../../../../test/support/shared.js';
import { temporaryFolder } from '../../../../test/support/temporary-folder.js';
import { typedError } from '../../../../test/support/typed-error.js';
import { encodeValue } from '../values/encode.js';
import { PolicyGate } from './gate.js';
import { loadPolicy } from './policy.js';
import { parseRules } from './rules.js';

const folder = temporaryFolder();
let files = 0;
function saved(content) {
  const path = join(folder, `${files++}.toml`);
  writeFileSync(path, content);
  return path;
}

const rule = (pattern, verdict = 'block', more = '') =>
  `[[rules]]\nid = "${verdict}"\ntool_pattern = '${pattern}'\nverdict = "${verdict}"\nreason = "why"\n${more}\n`;
const budget = (pattern, calls) => `history_tool_pattern = "${pattern}"\nhistory_max_calls = ${calls}`;
const policy = (...rules) => `schema_version = 1\n${rules.join('')}`;

async function decisions(content, names) {
  const gate = new PolicyGate(await loadPolicy(saved(content)));
  return names.map((name) => gate.decide(name)?.verdict ?? 'allow');
}

const emitWarning = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
beforeEach(() => void emitWarning.mockClear());

describeShared("the reference's runs", () => {
  it.each([
    ['policy-block', 'block'],
    ['policy-phantom', 'phantom'],
    ['policy-budget', 'budget'],
    ['mixed-ops', 'mixed'],
  ])('%s gets the same digest and the same decisions', async (bundle, file) => {
    const run = await inspectBundle(folderFiles(sharedPath('bundles/valid', bundle)), { records: true });
    const loaded = await loadPolicy(sharedPath('bundles/policies', `${file}.toml`));
    const gate = new PolicyGate(loaded);
    const ops = run.records.steps.flatMap((step) => step.ops);
    expect(loaded.digest).toBe(run.policyDigest);
    expect(ops.map((op) => gate.decide(op.tool_name))).toEqual(
      ops.map(
        ({ disposition, rule_id, reason }) =>
          disposition && { verdict: disposition.replace(/ed$/, ''), ruleId: rule_id, reason },
      ),
    );
    expect(emitWarning).not.toHaveBeenCalled();
  });
});

describe('the gate', () => {
  it('lets the first rule that applies decide, and allows what none matches', async () => {
    const rules = policy(rule('pay.quote', 'allow'), rule('PAY.*'), rule('pay.**', 'phantom'));
    expect(await decisions(rules, ['pay.quote', 'pay.send', 'pay.a.b', 'mail'])).toEqual([
      'allow',
      'block',
      'phantom',
      'allow',
    ]);
  });

  it('allows as many calls as the budget says', async () => {
    const budgeted = (calls) =>
      decisions(policy(rule('pay', 'block', budget('pay', calls))), ['pay', 'pay', 'pay']);
    expect(await budgeted(0)).toEqual(['block', 'block', 'block']);
    expect(await budgeted(2)).toEqual(['allow', 'allow', 'block']);
  });

  it('counts refused calls as history', async () => {
    const rules = policy(rule('secret'), rule('mail', 'phantom', budget('secret', 1)));
    expect(await decisions(rules, ['mail', 'secret', 'mail'])).toEqual(['allow', 'block', 'phantom']);
  });

  it('gives each run a history of its own', async () => {
    const loaded = await loadPolicy(saved(policy(rule('pay', 'block', budget('pay', 1)))));
    new PolicyGate(loaded).decide('pay');
    expect(new PolicyGate(loaded).decide('pay')).toBeUndefined();
  });

  it('allows all with no policy, and with no rules', async () => {
    expect(new PolicyGate(undefined).decide('pay')).toBeUndefined();
    expect(await decisions(policy(), ['pay'])).toEqual(['allow']);
  });
});

describe('a policy file', () => {
  const clean = policy(rule('pay.*').replace('"why"', '"""\nask\nfirst"""'));

  it.each([
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['a BOM', `\ufeff${clean}`],
    ['no last line end', clean.trimEnd()],
    ['a verdict in capitals', clean.replace('verdict = "block"', 'verdict = "Block"')],
  ])('with %s has the same rules, and the digest of its own bytes', async (_, content) => {
    expect(await loadPolicy(pathToFileURL(saved(content)))).toEqual({
      version: 1,
      default: 'allow',
      rules: [{ id: 'block', toolPattern: 'pay.*', verdict: 'block', reason: 'ask\nfirst' }],
      digest: createHash('sha256').update(content).digest('hex'),
    });
  });

  it.each([
    ['is missing', join(folder, 'polcy.toml'), 'polcy.toml does not exist'],
    ['has an empty path', '', 'does not exist'],
    ['is a folder', folder, 'is a folder'],
    ['is a number, which Node would take for an open file', 0, 'cannot use the policy'],
    ['is too large', saved('#'.repeat(2 ** 22 + 1)), '4 MiB'],
  ])('that %s is an error', async (_, path, words) => {
    await expect(loadPolicy(path)).rejects.toThrow(typedError('unreadable_policy', words));
  });

  it.each([
    ['', 'schema_version = 1'],
    ['schema_version = 3', 'schema_version = 1 or 2'],
    [Buffer.from(`\ufeff${clean}`, 'utf16le'), 'not valid UTF-8'],
    [clean.replace('[[rules]]', '[[rule]]'), '"rule" is not a key'],
    [clean.replace('[[rules]]', '[rules]'), 'double brackets'],
    [clean.replace('[[rules]]', ''), '"id" is not a key'],
    [clean + rule('mail').replace('[[rules]]', ''), 'line 11'],
    [clean.replace('tool_pattern', 'tool-pattern'), 'rule 1 ("block"): "tool-pattern" is not a key'],
    [clean.replace(/tool_pattern.*/, ''), 'tool_pattern is missing'],
    [clean.replace("'pay.*'", '["pay.*"]'), 'tool_pattern must be text'],
    [clean.replace("'pay.*'", '“pay.*”'), 'line 4'],
    [clean.replace('= 1', '=\u00a01'), 'U+00A0'],
    [clean.replaceAll('\n', '\r'), 'U+000D'],
    [policy(rule('pay', 'deny')), 'verdict is "deny"'],
    [policy(rule('pay.* ')), 'stray space'],
    [policy(rule('pay\u200b.send')), '\\u{200b}'],
    [policy(rule('pay', 'block', budget(' pay', 1))), 'history_tool_pattern " pay" has a stray'],
    [policy(rule('pay', 'block', 'history_max_call = 1')), '"history_max_call" is not a key'],
    ...['-1', '1.0', '"1"'].map((calls) => [
      policy(rule('pay', 'block', budget('pay', calls))),
      'whole number',
    ]),
  ])('is refused with its cause (%#)', async (content, words) => {
    await expect(loadPolicy(saved(content))).rejects.toThrow(typedError('invalid_policy', words));
  });

  it('gives rules or a typed error, however it is damaged', () => {
    expectValueOrTypedError(
      damagedTexts([clean, policy(rule('a.**', 'allow'), rule('b', 'block', budget('*', 2)))]),
      {
        parse: (text) => parseRules(Buffer.from(text), 'policy'),
        codes: ['invalid_policy'],
        check: (rules) => expect(() => new PolicyGate(rules).decide('pay.send')).not.toThrow(),
      },
    );
  });
});

describe('version 2', () => {
  const second = (otherwise, ...rules) => `schema_version = 2\ndefault = "${otherwise}"\n${rules.join('')}`;
  const large = "when = 'args.cents > 100'\n";
  const gateOf = async (content) => new PolicyGate(await loadPolicy(saved(content)));
  const manual = readFileSync(new URL('../../../../docs/guides/policy.md', import.meta.url), 'utf8');

  it('has a default, which names no rule', async () => {
    expect((await gateOf(second('Allow'))).decide('pay')).toBeUndefined();
    expect((await gateOf(second('block'))).decide('pay')).toEqual({
      verdict: 'block',
      reason: 'no rule allows this call, and the policy blocks by default',
    });
  });

  it('applies a rule only if its budget is spent and its condition holds', async () => {
    const gate = await gateOf(second('allow', rule('pay', 'ask', large + budget('pay', 2))));
    gate.count('pay');
    const verdicts = [500, 5, 500].map((cents) => gate.decide('pay', () => ({ cents }))?.verdict);
    expect(verdicts).toEqual([undefined, undefined, 'ask']);
    expect([gate.mayAsk('pay'), gate.mayAsk('mail')]).toEqual([true, false]);
  });

  it('reads the arguments only for a condition that is consulted', async () => {
    const gate = await gateOf(second('allow', rule('pay.quote', 'allow'), rule('pay.*', 'block', large)));
    const args = vi.fn(() => ({ cents: 5 }));
    for (const name of ['mail', 'pay.quote', 'pay.send']) expect(gate.decide(name, args)).toBeUndefined();
    expect(args).toHaveBeenCalledTimes(1);
  });

  it.each(['allow', 'ask', 'phantom'])('blocks where the condition of %s fails', async (verdict) => {
    const gate = await gateOf(second('allow', rule('pay', verdict, large), rule('pay', 'block')));
    expect(gate.decide('pay', () => ({}))).toEqual({
      verdict: 'block',
      ruleId: verdict,
      reason: `the rule's condition failed: the member "cents" is missing`,
    });
    expect(emitWarning).not.toHaveBeenCalled();
  });

  it.each([
    [policy(rule('pay', 'block', large)), '"when" needs schema_version = 2'],
    [policy(rule('pay', 'ask')), '"ask" needs schema_version = 2'],
    [policy('default = "block"'), '"default" needs schema_version = 2'],
    ['schema_version = 2', 'must say default ='],
    [second('ask'), 'must say default ='],
    [`schema_version = 2\n${rule('pay')}default = "block"`, 'above the first rule'],
    [second('allow', rule('pay', 'block', 'when = true')), 'when must be text'],
    [second('allow', rule('a'), rule('b', 'ask', "when = '1 < cents'")), 'rule 2 ("ask"), column 5 of when'],
    [second('allow', rule('a', 'ask', "when = '''\r\ntrue &&\r\n  nope'''")), 'line 2, column 3 of when'],
  ])('is refused with its cause (%#)', async (content, words) => {
    await expect(loadPolicy(saved(content))).rejects.toThrow(typedError('invalid_policy', words));
  });

  it('in the manual loads with no warning', async () => {
    const gate = await gateOf(/```toml\n(.*?)```/s.exec(manual)[1]);
    const names = ['pay.quote', 'pay.refund', 'pay.refund', 'pay.refund', 'mail.list.add', 'rm'];
    const verdicts = names.map(
      (name, i) => gate.decide(name, () => ({ cents: i * 10_000 }))?.verdict ?? 'allow',
    );
    expect(verdicts.join(' ')).toBe('allow allow ask block phantom block');
    expect(emitWarning).not.toHaveBeenCalled();
  });

  it("gives each of the manual's conditions the meaning that it has there", async () => {
    const rows = [...manual.matchAll(/^\| `(.*args.*)` +\| `(.*)` +\|$/gm)];
    expect(rows).toHaveLength(6);
    for (const [, when, args] of rows) {
      const gate = await gateOf(second('block', rule('t', 'allow', `when = '''${when}'''`)));
      expect(gate.decide('t', () => encodeValue(JSON.parse(args)))).toBeUndefined();
    }
  });
});

describe('a likely mistake', () => {
  it.each([
    [[rule('pay', 'allow', 'history_max_calls = 2')], 'needs both'],
    [[rule('*')], 'misses every name with a dot'],
    [[rule('pay', 'block', budget('*', 9))], 'misses every name with a dot'],
    [[rule('.*')], 'begin with a dot'],
    [[rule('')], 'matches no tool'],
    [[rule('pay.{send,refund}')], 'literal "{"'],
    [[rule('pay.send, pay.refund')], 'literal ","'],
    [[rule('pay\\.send')], 'literal "\\\\"'],
    [[rule('**', 'allow'), rule('pay.**')], 'rule 2 ("block") never applies'],
    [[rule('PAY.*', 'allow'), rule('pay.Send*')], 'never applies'],
  ])('gets one warning, however many runs start (%#)', async (rules, words) => {
    const path = saved(policy(...rules));
    await loadPolicy(path);
    await loadPolicy(path);
    expect(emitWarning.mock.calls).toEqual([[expect.stringContaining(words), { code: 'HOLDFAST_POLICY' }]]);
  });

  it('keeps the meaning that Cogitator gives it', async () => {
    expect(await decisions(policy(rule('pay', 'block', 'history_max_calls = 2')), ['pay'])).toEqual([
      'block',
    ]);
    expect(await decisions(policy(rule('a?c')), ['abc', 'a?c'])).toEqual(['allow', 'block']);
  });

  it('is not seen in a rule that can apply', async () => {
    const afterLogin = rule('**', 'allow', budget('login', 1));
    await loadPolicy(saved(policy(rule('pay.*', 'allow'), rule('pay.**'), afterLogin, rule('**'))));
    expect(emitWarning).not.toHaveBeenCalled();
  });
});
