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

  it('in the manual loads with no warning', async () => {
    const manual = readFileSync(new URL('../../../../docs/guides/policy.md', import.meta.url), 'utf8');
    const names = ['pay.quote', 'pay.send', 'pay.send', 'pay.send', 'pay.quote', 'mail.list.add'];
    expect((await decisions(/```toml\n(.*?)```/s.exec(manual)[1], names)).join(' ')).toBe(
      'allow allow allow block allow phantom',
    );
    expect(emitWarning).not.toHaveBeenCalled();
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
