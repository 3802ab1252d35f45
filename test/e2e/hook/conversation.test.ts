import { existsSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { holdfast } from '../../support/cli.js';
import { end, POLICY, prompt, request, resultOf, Scene, stop } from './scene.js';

test('a conversation is one run, with its prompts, calls, refusals and approvals', async () => {
  const scene = new Scene();
  const [ls, rm, deploy] = [
    request('a'),
    request('b', 'Bash', { command: 'rm x' }),
    request('c', 'Deploy', {}),
  ];
  expect(
    await scene.decisions(
      prompt(),
      ls,
      resultOf(ls),
      rm,
      deploy,
      resultOf(deploy),
      request('d'),
      stop(),
      end(),
    ),
  ).toEqual(['proceed', 'proceed', 'proceed', 'deny', 'ask', 'proceed', 'proceed', 'proceed', 'proceed']);

  const { endings, steps, abandoned, labels } = await scene.bundle();
  expect(endings).toEqual(['bash: ok', 'bash: blocked', 'deploy: ok', 'bash: drop']);
  expect(steps[0]).toMatchObject({ role: 'user', thought: 'hello' });
  expect(steps.filter(({ role }) => role === '$holdfast:approval')).toHaveLength(1);
  expect([Boolean(abandoned), labels]).toEqual([false, { conversation: 'c1' }]);
  expect(await holdfast(['verify', scene.out, '--unanchored'])).toMatchObject({ status: 0, stderr: '' });
  expect((await holdfast(['policy', 'check', scene.policy, scene.out])).status).toBe(0);
});

test('an agent that cannot be made to ask is told why the call is blocked', async () => {
  const { decision, message } = await new Scene({ agent: 'codex' }).send(request('a', 'deploy', {}));
  expect(decision).toBe('deny');
  expect(message).toMatch(/a deploy needs approval.*cannot make this agent/);
});

test('a start or an end alone makes no run', async () => {
  const scene = new Scene();
  const start = { ...end(), hook_event_name: 'SessionStart' };
  expect(await scene.decisions(start, end())).toEqual(['proceed', 'proceed']);
  expect(existsSync(scene.out)).toBe(false);
});

test('an event that comes twice counts once, but an id that is used again is a new call', async () => {
  const scene = new Scene();
  const [mail, asked] = [request('call_0', 'mail', {}), { ...prompt(), prompt_id: 'p' }];
  const events = [asked, asked, mail, mail, resultOf(mail), resultOf(mail), mail, resultOf(mail), mail];
  expect(await scene.decisions(...events)).toEqual([...Array(8).fill('proceed'), 'deny']);
  await scene.decisions(end(), end());
  const { endings, steps } = await scene.bundle();
  expect(endings).toEqual(['mail: ok', 'mail: ok', 'mail: blocked']);
  expect(steps.filter(({ role }) => role === 'user')).toHaveLength(1);
  expect(scene.runs).toEqual(['c1']);
});

test('calls with no id are distinct, and get the results that fit, oldest first', async () => {
  const scene = new Scene({ agent: 'gemini' });
  const before = (path) => ({ ...request(undefined, 'read', { path }), hook_event_name: 'BeforeTool' });
  const after = (path, llmContent) => ({
    ...resultOf(before(path), { llmContent }),
    hook_event_name: 'AfterTool',
  });
  await scene.decisions(
    before('x'),
    before('y'),
    before('x'),
    after('x', '1'),
    after('x', '2'),
    after('y', '3'),
    end(),
  );
  expect((await scene.bundle()).endings).toEqual(['read: 1', 'read: 3', 'read: 2']);
});

test('what ran without passing the policy is recorded as such', async () => {
  const scene = new Scene();
  const [rm, ls] = [request('a', 'Bash', { command: 'rm x' }), request('b')];
  const changed = { ...resultOf(ls), tool_input: { command: 'ls /etc' } };
  await scene.decisions(resultOf(request('unseen')), rm, resultOf(rm, 'gone'), ls, changed, end());
  const { endings, observedCalls, steps } = await scene.bundle();
  expect(endings).toEqual(['bash: ok', 'bash: blocked', 'bash: gone', 'bash: ok']);
  expect(observedCalls).toBe(2);
  expect(steps.at(-1)).toMatchObject({ role: 'hook', action: '{"command":"ls /etc"}' });
});

test('hooks that start together make one run, and share its budget', async () => {
  const scene = new Scene();
  const mails = Array.from({ length: 8 }, (_, i) => request(`m${i}`, 'mail', {}));
  const replies = await Promise.all(mails.map((mail) => scene.send(mail)));
  expect(replies.filter(({ decision }) => decision === 'proceed')).toHaveLength(2);
  expect(replies.filter(({ message }) => message.endsWith('two mails a run'))).toHaveLength(6);
  await scene.send(end());
  expect([scene.runs, (await scene.bundle()).ops.length]).toEqual([['c1'], 8]);
});

test('a hook that is killed at any moment loses no answered call, and holds no lock', async () => {
  const scene = new Scene();
  const started = Date.now();
  await scene.send(request('first'));
  const [lifetime, answered] = [Date.now() - started, ['first']];
  for (let i = 0; i < 8; i++) {
    const { child, reply } = scene.start();
    child.stdin.end(JSON.stringify(request(`k${i}`, 'Bash', { command: `k${i}` })));
    await sleep(lifetime * (0.6 + i / 16));
    child.kill('SIGKILL');
    if ((await reply).stdout !== '') answered.push(`k${i}`);
  }
  expect(await scene.decisions(request('last', 'Bash', { command: 'last' }), end())).toEqual([
    'proceed',
    'proceed',
  ]);
  const commands = (await scene.bundle()).ops.map((op) => op.request.command);
  expect(commands).toEqual(expect.arrayContaining(['ls', ...answered.slice(1), 'last']));
  expect(new Set(commands).size).toBe(commands.length);
});

test('a conversation goes on in a further run after its seal, a change of policy, a recovery or a full run', async () => {
  const scene = new Scene();
  const next = async () => (await scene.send(request('a'))).message;
  await scene.decisions(prompt(), end());
  expect(await next()).toMatch(/has ended, so this conversation goes on as the run c1-2, with new budgets/);

  writeFileSync(scene.policy, `${POLICY}# edited\n`);
  await scene.send(resultOf(request('a')));
  expect(await next()).toMatch(/the policy has changed, .* c1-3, with new budgets/);
  expect(await scene.bundle('c1-2')).toMatchObject({ endings: ['bash: ok'], labels: { continues: 'c1' } });

  expect((await holdfast(['recover', join(scene.out, 'c1-3')])).status).toBe(0);
  expect(await next()).toMatch(/c1-3 was sealed or removed, .* c1-4/);

  // In place of 256 MiB of calls.
  const path = join(scene.out, 'c1-4/journal.jsonl.summary');
  const summary = JSON.parse(readFileSync(path, 'utf8'));
  writeFileSync(path, JSON.stringify({ ...summary, writer: { ...summary.writer, trace: [0, 0] } }));
  expect((await scene.send(request('b'))).message).toMatch(/the run is full, .* c1-5/);
  expect((await scene.bundle('c1-4')).endings).toEqual(['bash: drop']);
});

test("a user's hook and a project's, with one folder, keep a run each, so a budget holds", async () => {
  const scene = new Scene();
  const plain = { flags: ['--out', scene.out] };
  const decisions = [];
  for (const id of ['a', 'b', 'c']) {
    await scene.send(request(id, 'mail', {}), plain);
    decisions.push((await scene.send(request(id, 'mail', {}))).decision);
  }
  expect(decisions).toEqual(['warn', 'proceed', 'deny']);
  await scene.send(end());
  expect((await scene.bundle('c1')).endings).toEqual(Array(3).fill('mail: drop'));
  expect((await scene.bundle('c1-2')).endings).toEqual(['mail: drop', 'mail: drop', 'mail: blocked']);
  expect(scene.runs).toEqual(['c1', 'c1-2']);
});

test('a name is not used again after its bundle was moved away', async () => {
  const scene = new Scene();
  await scene.decisions(prompt(), end());
  await scene.bundle();
  rmSync(join(scene.out, 'c1'), { recursive: true, maxRetries: 5 });
  await scene.send(prompt());
  expect(scene.runs).toEqual(['c1-2']);
});

test('any id gets a folder of its own inside --out', async () => {
  const scene = new Scene();
  const ids = ['../up', '.hooks', 'Same', 'same', 'same-2'];
  for (const session_id of ids) await scene.send({ ...prompt(), session_id });
  expect((await scene.seal()).status).toBe(0);
  const bundles = await Promise.all(scene.runs.map((name) => scene.bundle(name)));
  expect(new Set(bundles.map(({ labels }) => labels.conversation))).toEqual(new Set(ids));
  expect(new Set(scene.runs.map((name) => name.toLowerCase())).size).toBe(ids.length);
  expect(readdirSync(scene.folder)).toEqual(['policy.toml', 'runs']);
});

test("an idle conversation is sealed as abandoned after another's prompt", async () => {
  const scene = new Scene();
  await scene.decisions(request('a'), { ...prompt(), session_id: 'recent' });
  const hoursAgo = (name, hours) =>
    utimesSync(join(scene.out, '.hooks/open', name), 0, Date.now() / 1000 - hours * 3600);
  hoursAgo('c1', 6.1);
  hoursAgo('recent', 5.9);
  await scene.send({ ...prompt(), session_id: 'other' });
  expect(await scene.bundle()).toMatchObject({ abandoned: true, endings: ['bash: drop'] });
  expect((await scene.seal()).stdout).toMatch(/^sealed .*recent: 0 calls/m);
  expect((await scene.bundle('recent')).abandoned).toBeFalsy();
  expect((await scene.seal()).stdout).toMatch(/^no conversation of claude-code is open/);
});

test('a long run is sealed in the background, and a BOM or a large integer changes nothing', async () => {
  const scene = new Scene();
  const event = JSON.stringify(request('a', 'pay', { cents: 0 })).replace(':0', ':9007199254740993');
  expect(await scene.decisions(`\ufeff${event}\r\n`, prompt('x'.repeat(2 ** 20)), end())).toEqual(
    Array(3).fill('proceed'),
  );
  await scene.bundle();
  expect(readFileSync(join(scene.out, 'c1/tool_transcript.json'), 'utf8')).toContain('9007199254740993');
});

// The hook has its own copy of the evaluator, with the changes of apps/cli/build-descriptors.js.
test('conditions on every kind of value give the verdicts that they give elsewhere', async () => {
  const scene = new Scene();
  const when = [
    'timestamp(args.at) + duration("90m") == timestamp("2030-01-01T01:30:00Z")',
    'string(timestamp(args.at)) == args.at && string(duration("1m")) == "60s"',
    'timestamp(args.at).getHours("Europe/Paris") == 1',
    'args.list.exists(x, x > 1.5) && args.map.key == null && {"a": [1u, b"x"]}.a.size() == 2',
    'args.text.lowerAscii().split(" ")[1].matches("^w\\\\pLrld$")',
  ].join(' && ');
  const rule = `[[rules]]\nid = "all"\ntool_pattern = "t"\nwhen = '${when}'\nverdict = "allow"\nreason = ""\n`;
  writeFileSync(scene.policy, `schema_version = 2\ndefault = "block"\n${rule}`);
  const args = { at: '2030-01-01T00:00:00Z', list: [1, 2], map: { key: null }, text: 'Hello Wörld' };
  const other = request('b', 't', { ...args, list: [1] });
  expect(await scene.decisions(request('a', 't', args), other, end())).toEqual([
    'proceed',
    'deny',
    'proceed',
  ]);
  await scene.bundle();
  expect((await holdfast(['policy', 'check', scene.policy, scene.out])).status).toBe(0);
});
