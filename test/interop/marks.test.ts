// Shows that docs/reference/formats.md is enough to check exported marks from: verify_marks.py follows that page.
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { inspectBundle } from '#bundle';
import { folderFiles } from '#bundle/node';
import { startRun } from '#recorder';
import { holdfast, temporaryFolder } from '../support/cli.js';
import { startLog } from '../support/log-process.js';

it('Python proves the marks that export packs for a recorded run, and no changed one', async () => {
  const cwd = temporaryFolder();
  const server = await startLog();
  onTestFinished(() => server.remove());
  const log = { url: server.url, token: server.token, trust: readFileSync(server.trustPath, 'utf8') };
  // Two runs take turns, so that the marks of each lie apart.
  const runs = await Promise.all(
    ['a', 'b'].map((name) => startRun({ out: join(cwd, name), name, log, marks: 'require' })),
  );
  for (let i = 0; i < 10; i++) await runs[i % 2].tool('echo', async (value) => value)(i);
  for (const run of runs) await run.seal();
  expect(await holdfast(['export', 'a', '--out', 'a.zip'], { cwd, env: server.env })).toMatchObject({
    status: 0,
  });
  const { json } = await holdfast(['verify', 'a.zip', '--offline', '--json'], { cwd, env: server.env });
  const [verdict] = json.results;
  expect(verdict.marks).toMatchObject({ checked: true, source: 'proofs' });

  const python = (...args) => spawnSync('python3', ['-B', ...args], { cwd, encoding: 'utf8' });
  python('-m', 'zipfile', '-e', 'a.zip', 'out');
  const proofs = join(cwd, 'out/a.tlog-proof-marks');
  const check = () => python(join(import.meta.dirname, 'verify_marks.py'), 'out/a.tlog-proof', proofs);
  const marks = JSON.parse(check().stdout);
  const { stateAt } = await inspectBundle(folderFiles(join(cwd, 'a')));
  expect(marks.length).toBeGreaterThan(5);
  expect(marks).toHaveLength(verdict.marks.count);
  expect(marks.map(({ root }) => root)).toEqual(marks.map(({ events }) => stateAt(events)));

  writeFileSync(proofs, readFileSync(proofs, 'utf8').replace(stateAt(0), 'ab'.repeat(32)));
  expect(check().stderr).toContain('is not proved');
});
