import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { startRun } from '#recorder';
import { newOut, policyFile, record } from '../support/recorded-run.js';
import { temporaryFolder } from '../support/temporary-folder.js';
import { buildFromHistory } from './from-history.js';
import { releases } from './releases.js';

/** The first four cannot hide. */
describe.each(releases.slice(0, 4))('$commit, given a hidden run', ({ commit }) => {
  let release;
  beforeAll(async () => void (release = await buildFromHistory(commit, temporaryFolder())));

  it('verifies its bundle', async () => {
    const policy = policyFile('schema_version = 2\ndefault = "allow"', {
      tool_pattern: 'pay',
      verdict: 'ask',
    });
    const approve = ({ arguments: cents }) => ({ approved: cents === 1, by: 'ann', note: 'seen' });
    const agent = async (run) => {
      run.note({ thought: 'plan', action: 'act' });
      await Promise.allSettled([1, 2].map((cents) => run.tool('pay', async () => 'paid')(cents)));
      await run.call('fails', {}, () => Promise.reject(new Error('no'))).catch(() => {});
    };
    const { folder, root } = await record(agent, { hide: true, policy, approve });
    expect(await release.json(['verify', folder, '--expect', root])).toMatchObject({ ok: true, root });
  });

  it('neither recovers nor goes on with its journal, and changes nothing', async () => {
    const out = newOut();
    const run = await startRun({ out, log: false, hide: true });
    run.note({ thought: 'plan' });
    await run.suspend();
    const files = () => readdirSync(out).map((name) => [name, readFileSync(join(out, name), 'hex')]);
    const before = files();
    const { recoverRun, resumeRun = recoverRun } = await import(release.moduleUrl('recorder'));
    for (const open of [recoverRun, resumeRun])
      await expect(open(out, { log: false })).rejects.toMatchObject({ code: 'damaged_journal' });
    expect(files()).toEqual(before);
  });
});
