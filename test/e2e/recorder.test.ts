import { cpSync, existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { holdfast } from '../support/cli.js';
import { startLog } from '../support/log-process.js';
import { startMockLog } from '../support/mock-log.js';
import { newOut, record, textIn } from '../support/recorded-run.js';
import { startScript } from '../support/script-process.js';
import { PROJECT, runShell } from '../support/shell.js';

let log;
beforeAll(async () => void (log = await startLog()));
afterAll(() => log?.remove());

const cli = (args, env) => holdfast(args, { env: { ...log.env, ...env } });
const verify = (out, name) => cli(['verify', out, '--recorder', 'local', '--run', name, '--json']);
const commandIn = (text) => /holdfast (anchor .*)$/m.exec(text)[1].split(' ');

/** The address of a log that has gone. */
async function logAway() {
  const gone = await startMockLog();
  await gone.close();
  return { HOLDFAST_URL: gone.url };
}

/** An agent in a process of its own, configured by its environment as a user's is. */
function startAgent(options, body, env) {
  const script = `import { startRun } from 'holdfast/recorder';
    const run = await startRun(${JSON.stringify(options)});
    ${body}`;
  return startScript(script, { ...log.env, HOLDFAST_KEY: '', ...env });
}

/** Pays 39 times, and is killed in the tool of its 40th step. */
async function killedAtStep40(name) {
  const out = newOut();
  const agent = startAgent(
    { out, name, marks: 'wait' },
    `for (let n = 1; n < 40; n++) await run.call('pay', { to: 'account-' + n }, () => 'paid');
     await run.call('wire', {}, () => new Promise(() => setInterval(console.log, 10, 'in step 40')));`,
  );
  await vi.waitFor(() => expect(agent.lines).toContain('in step 40'), 30_000);
  await agent.kill();
  return out;
}

test('a run is opened, marked and sealed, and its receipt verifies', async () => {
  const out = newOut();
  const body = `await run.call('t', {}, () => 0.5);
    await new Promise((resolve) => setTimeout(resolve, 300));
    await run.seal();`;
  expect(await startAgent({ out, name: 'plain' }, body).exited).toBe(0);
  const { entries } = await (await fetch(`${log.url}/entries?recorder=local&run=plain`)).json();
  expect(entries.map(({ events }) => events)).toEqual([0, 2, undefined]);
  expect((await verify(out, 'plain')).json).toMatchObject({ ok: true, covers: 'bundle', unlisted: [] });
});

test("the manual's first example anchors a run", async () => {
  const out = newOut();
  const example = /```js\n([^]*?)```/.exec(textIn(PROJECT, 'docs/guides/recording.md'))[1];
  const script = example.replace("'runs/4711'", JSON.stringify(out));
  expect(await startScript(script, { ...log.env, HOLDFAST_KEY: '' }).exited).toBe(0);
  expect((await verify(out, 'refund/4711')).json.ok).toBe(true);
});

test('a token in a file anchors a run, from the library and from the proxy', async () => {
  const [out, proxied, file] = [newOut(), newOut(), newOut()];
  writeFileSync(file, `${log.env.HOLDFAST_TOKEN}\r\n`);
  const env = { HOLDFAST_TOKEN: '', HOLDFAST_TOKEN_FILE: file };
  await startAgent({ out }, 'await run.seal();', env).exited;
  await holdfast(['record', '--out', proxied, '--', process.execPath, '-e', ''], {
    env: { ...log.env, ...env },
    input: '',
  });
  expect([out, proxied].map((folder) => existsSync(`${folder}.tlog-proof`))).toEqual([true, true]);
});

test('a recorder with a key signs its marks and its seal', async () => {
  const [out, key] = [newOut(), `${newOut()}.key`];
  const { publicKey } = (await cli(['keygen', 'signer', '--out', key, '--json'])).json;
  await cli(['recorder', 'add', 'signer', '--public-key', publicKey, '--data', log.dataFolder]);
  const body = `for (const n of [1, 2]) await run.call('t', n, () => n); await run.seal();`;
  expect(await startAgent({ out, marks: 'require' }, body, { HOLDFAST_KEY: key }).exited).toBe(0);
  const { json } = await cli(['verify', out, '--recorder-key', publicKey, '--json']);
  expect(json).toMatchObject({ ok: true, recorder: 'signer', calls: { executed: 2 } });
});

test('a run that was killed is recovered with its open call as a drop, and sealed', async () => {
  const out = await killedAtStep40('killed');
  expect((await cli(['anchor', out])).stderr).toContain(`holdfast recover ${out}`);
  expect(await cli(['recover', out], await logAway())).toMatchObject({
    status: 3,
    stderr: expect.stringContaining('unchecked'),
  });
  const { stdout } = await cli(['recover', out, '--run', 'killed'], await logAway());
  expect((await cli(['recover', out, '--json'])).json).toMatchObject({
    ok: true,
    events: 80,
    marks: { status: 'hold', count: 40, events: 78 },
    unfinished: [{ step: 39, tool: 'wire', answered: false }],
  });
  expect(await cli(commandIn(stdout))).toMatchObject({ status: 0 });
  expect((await verify(out, 'killed')).json).toMatchObject({ ok: true, unlisted: [], recovered: true });
});

test('an agent taken over at step 40 cannot rewrite steps 1 to 39', async () => {
  const out = await killedAtStep40('taken');
  const journal = textIn(out, 'journal.jsonl');
  const forgeries = {
    mark_off_chain: journal.replaceAll('"account-39"', '"account-0"'),
    mark_past_end: journal.replace(/^.*"account-39"[^]*/m, ''),
  };
  for (const [code, text] of Object.entries(forgeries)) {
    const copy = newOut();
    cpSync(out, copy, { recursive: true, filter: (path) => !path.includes('lock-') });
    writeFileSync(join(copy, 'journal.jsonl'), text);
    const { status, json } = await cli(['recover', copy, '--json']);
    expect({ status, ...json }).toMatchObject({
      status: 1,
      code,
    });
  }

  // With the agent's token it can seal a bundle that agrees with itself, but that seal leads to the marks.
  const forged = await record(async (run) => {
    for (let n = 1; n <= 40; n++) await run.call('pay', { to: `account-${n === 7 ? 0 : n}` }, () => 'paid');
  });
  expect(await cli(['anchor', forged.folder, '--run', 'taken'])).toMatchObject({ status: 1 });
  const { status, json } = await verify(forged.folder, 'taken');
  expect({ status, code: json.code }).toEqual({ status: 1, code: 'mark_off_chain' });
});

test('with the log away the bundle is written, keeps its name, and is anchored later', async () => {
  const out = newOut();
  const body = `await run.call('t', {}, () => 1); console.log((await run.seal()).anchoring.message);`;
  const agent = startAgent({ out }, body, await logAway());
  expect(await agent.exited).toBe(0);
  expect(existsSync(`${out}.tlog-proof`)).toBe(false);
  const [name] = textIn(out, 'run-name.txt').split('\n');
  expect(commandIn(agent.lines[0])).toEqual(['anchor', out, '--run', name]);
  expect((await cli(['verify', out])).stdout).toContain('"holdfast anchor" finishes it');

  // Whoever writes a bundle without the credential can choose neither its name, nor the run for a name.
  const other = await record((run) => run.call('t', {}, () => 2));
  const renamed = newOut();
  cpSync(out, renamed, { recursive: true });
  const pending = textIn(out, 'run-name.txt');
  for (const [folder, claimed] of [
    [other.folder, name],
    [renamed, 'deploy/next'],
  ]) {
    writeFileSync(join(folder, 'run-name.txt'), pending.replace(name, claimed));
    const { status, stderr } = await cli(['anchor', folder]);
    expect([status, commandIn(stderr)]).toEqual([2, ['anchor', folder, '--run', claimed]]);
  }

  expect((await cli(['anchor', out, '--json'])).json).toMatchObject({ ok: true, run: name });
  expect(readdirSync(out)).not.toContain('run-name.txt');
  expect((await verify(out, name)).json.ok).toBe(true);
});

test('an output that the disk has no room for is withheld, and the run goes on and is recovered', async () => {
  const out = newOut();
  const AGENT = `import { startRun } from 'holdfast/recorder';
    const run = await startRun({ out: ${JSON.stringify(out)} });
    for (const size of [1, 20_000, 1]) {
      await run.call('t', {}, () => (console.log('ran'), 'x'.repeat(size))).catch((error) => console.log(error.code));
    }
    process.exit();`;
  const { output } = await runShell('ulimit -f 16; node --input-type=module -e "$AGENT"', PROJECT, { AGENT });
  expect(output.trim().split('\n')).toEqual(['ran', 'ran', 'unwritable', 'ran']);
  expect((await cli(['recover', out, '--json'])).json).toMatchObject({
    ok: true,
    events: 6,
    unfinished: [],
  });
});
