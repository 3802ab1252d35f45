import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { temporaryFolder } from '../support/cli.js';
import { PROJECT, QUICK_NPM, runShell, startShell } from '../support/shell.js';

const readme = readFileSync(join(PROJECT, 'README.md'), 'utf8');
const blocks = [...readme.matchAll(/^```(?:sh|console)\n(.*?)^```$/gms)].map(([, text]) =>
  text.replace(/^\$ /, ''),
);

it("a newcomer who types the README's commands sees the demo, anchors a run, verifies it offline, and catches an edit", async () => {
  const [demo, start, test, anchor, verify, edit, curl, ...untested] = blocks;
  expect(untested).toEqual([]);
  // .ci/run has just run this one.
  expect(test).toBe('npm ci && npm test\n');

  const clone = temporaryFolder();
  const copied = await runShell(
    'git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$CLONE"',
    PROJECT,
    { CLONE: clone },
  );
  expect(copied.status, copied.output).toBe(0);

  const shown = await runShell(demo, clone, QUICK_NPM);
  expect(shown.status, shown.output).toBe(0);
  expect(shown.output).toContain('Only the anchor');

  writeFileSync(join(clone, 'agent.mjs'), /^```js\n(.*?)^```$/ms.exec(readme)[1]);
  const hook = /^holdfast hook .*$/m.exec(readme)[0];
  const recorded = await runShell(
    `node agent.mjs && npx holdfast verify runs/4711 --unanchored && npx ${hook}`,
    clone,
  );
  expect(recorded.status, recorded.output).toBe(0);
  expect(recorded.output).toContain('PreToolUse');

  // The demo's line has just installed and built the project.
  expect(start).toBe('npm ci && npm start\n');
  const log = startShell('npm start', clone, { HOLDFAST_PORT: '0' });
  await log.printed(/npx holdfast verify .*\n/);
  const inSecondTerminal = (script) => runShell(`source holdfast-data/client.env\n${script}`, clone);

  const anchored = await runShell(anchor, clone);
  expect(anchored.status, anchored.output).toBe(0);
  expect(anchored.output).toContain('my-run.tlog-proof');
  expect((await inSecondTerminal(curl)).output).toContain('c2sp.org/tlog-proof@v1\n');

  const suggested = log.output.match(/^ +(?:source|npx) .*$/gm);
  expect(suggested).toHaveLength(3);
  const followed = await runShell(suggested.join('\n'), clone);
  expect(followed.status, followed.output).toBe(0);

  await log.interrupt();
  const verified = await inSecondTerminal(verify);
  expect(verified.status, verified.output).toBe(0);
  expect(verified.output).toContain('refund/4711');

  const edited = await inSecondTerminal(edit);
  expect(edited.status, edited.output).toBe(1);
  expect(edited.output).toContain('agent_trace.json');
});
