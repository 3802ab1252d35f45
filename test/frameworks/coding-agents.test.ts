// Codex and Gemini CLI themselves, under the settings that `--print-config` prints.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { satisfies } from 'semver';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { holdfast, temporaryFolder } from '../support/cli.js';
import { installPackage } from '../support/example-packages.js';
import { GUIDE, printedSettings } from '../support/hook-settings.js';
import { startLog } from '../support/log-process.js';
import { recordedOps } from '../support/recorded-ops.js';
import { textIn } from '../support/recorded-run.js';
import { CODEX, GEMINI, runAgent } from './coding-agents/drivers.js';
import { startModel } from './coding-agents/mock-model.js';
import lock from './coding-agents/package-lock.json' with { type: 'json' };

let log;
beforeAll(async () => {
  await installPackage(join(import.meta.dirname, 'coding-agents'));
  log = await startLog();
});
afterAll(() => log?.remove());

/** Gives what the model was told of each call so far. */
async function converse(agent, scene, prompt, turns, isResumed = false) {
  const model = await startModel([...turns, 'All done.']);
  const { status, stdout, stderr } = await runAgent(agent, { ...scene, model, prompt, isResumed });
  expect({ status, stdout, unexpected: model.unexpected }, stderr).toEqual({
    status: 0,
    stdout: 'All done.\n',
    unexpected: [],
  });
  return agent.toolReplies(model.requests.at(-1));
}

/** The receipt comes from a process that outlives the agent. */
async function expectAnchored(folder, name, calls) {
  const [receipt, problems] = [`${folder}.tlog-proof`, join(folder, '../.hooks/problems.log')];
  await vi.waitUntil(() => existsSync(receipt) || existsSync(problems), { timeout: 100_000, interval: 100 });
  expect(existsSync(problems) && readFileSync(problems, 'utf8')).toBe(false);
  const pinned = ['--recorder', 'local', '--run', name];
  const { status, json } = await holdfast(['verify', folder, ...pinned, '--json'], { env: log.env });
  expect({ status, ...json }).toMatchObject({ status: 0, ok: true, calls });
}

describe.each([CODEX, GEMINI])('$name', (agent) => {
  test('runs what is allowed and nothing else, and each part of the conversation is anchored', async () => {
    const [home, cwd] = [temporaryFolder(), temporaryFolder()];
    mkdirSync(join(cwd, 'kept'));
    const { HOLDFAST_TOKEN, ...env } = { ...log.env, HOLDFAST_TOKEN_FILE: join(home, 'token') };
    writeFileSync(env.HOLDFAST_TOKEN_FILE, HOLDFAST_TOKEN);
    const { out, policy, hooks } = await printedSettings(agent.name, ['--run-prefix', 'desk'], env);
    const scene = { home, cwd, hooks };

    const told = await converse(agent, scene, 'Tidy up.', [
      [agent.shell('echo tidy | tee allowed'), agent.mcp('track', { order: 4711 })],
      [agent.shell('rm -r kept')],
      [agent.shell('touch git push')],
    ]);
    expect(readdirSync(cwd).toSorted()).toEqual(['allowed', 'kept']);
    expect(told).toEqual([
      expect.stringContaining('tidy'),
      expect.stringContaining('at the depot'),
      expect.stringContaining('Holdfast blocked this call (rule recursive-delete): delete files one by one'),
      expect.stringMatching(/Holdfast blocked this call \(rule push\): a push needs approval.*cannot.* ask/),
    ]);

    const [id] = readdirSync(out).filter((name) => /^[\da-f-]{36}$/.test(name));
    const folder = join(out, id);
    await expectAnchored(folder, `desk/${id}`, { executed: 2, blocked: 2 });
    const ops = await recordedOps(folder);
    const executed = ops.slice(0, 2).map((op) => [op.tool_name, JSON.stringify(op.outcome)]);
    expect(Object.fromEntries(executed)).toEqual({
      [agent.shellTool]: expect.stringContaining('tidy'),
      [agent.mcpTool('track')]: expect.stringContaining('at the depot'),
    });
    const said = JSON.parse(textIn(folder, 'agent_trace.json')).filter(({ thought }) => thought !== '');
    expect(said).toMatchObject([
      { role: 'user', thought: 'Tidy up.' },
      { role: 'assistant', thought: 'All done.' },
    ]);

    // Resumed, the agent breaks the policy with its first call.
    const spoil = agent.shell(`echo '[' >> ${policy}`);
    const later = await converse(agent, scene, 'Go on.', [[spoil], [agent.shell('touch unchecked')]], true);
    expect(later.at(-1)).toMatch(/could not check and record it: .*policy\.toml/);
    expect(readdirSync(cwd)).not.toContain('unchecked');
    await expectAnchored(`${folder}-2`, `desk/${id}-2`, { executed: 1, blocked: 0 });
  });

  test('runs no tool under a policy once Holdfast is gone', async () => {
    const { hooks } = await printedSettings(agent.name);
    const scene = {
      home: temporaryFolder(),
      cwd: temporaryFolder(),
      hooks: hooks.replaceAll('.cjs', '.gone'),
    };
    const told = await converse(agent, scene, 'Tidy up.', [[agent.shell('touch unchecked')]]);
    expect(told).toEqual([expect.stringMatching(/blocked.*hook failed/s)]);
    expect(readdirSync(scene.cwd)).toEqual([]);
  });

  test('is run in the version that the guide names', () => {
    const { version } = lock.packages[`node_modules/${agent.package}`];
    expect(GUIDE).toContain(`**Run**: ${version},`);
  });
});

test('the agents allow Node 20.19, and their lock file names no registry', () => {
  const unfit = Object.entries(lock.packages).filter(
    ([, { engines, resolved }]) => !satisfies('20.19.0', engines?.node ?? '*') || resolved !== undefined,
  );
  expect(unfit).toEqual([]);
});
