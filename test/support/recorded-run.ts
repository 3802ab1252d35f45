import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { inspectBundle } from '#bundle';
import { folderFiles } from '#bundle/node';
import { startRun } from '#recorder';
import { temporaryFolder } from './temporary-folder.js';

export const newOut = () => join(temporaryFolder(), 'run');
export const textIn = (folder, name) => readFileSync(join(folder, name), 'utf8');

/** Records `agent(run)` with no log, and checks the bundle. `result` is the agent's; `ops` are in the chain's order. */
export async function record(agent, options = {}) {
  const run = await startRun({ out: newOut(), log: false, ...options });
  const result = await agent(run);
  const sealed = await run.seal();
  const { findings, root, records } = await inspectBundle(folderFiles(sealed.folder), { records: true });
  expect({ findings, root }).toEqual({ findings: [], root: sealed.root });
  const steps = records.steps.map(({ step }) => step);
  return { ...sealed, result, meta: records.meta, steps, ops: records.steps.flatMap(({ ops }) => ops) };
}

/** A policy file. Each rule has the id `r` and the reason `the rule`, unless it says otherwise. */
export function policyFile(heading, ...rules) {
  const path = join(temporaryFolder(), 'policy.toml');
  const lines = rules.flatMap((rule) => [
    '[[rules]]',
    ...Object.entries({ id: 'r', reason: 'the rule', ...rule }).map(
      ([key, value]) => `${key} = ${JSON.stringify(value)}`,
    ),
  ]);
  writeFileSync(path, [heading, ...lines].join('\n'));
  return path;
}

/** A promise with its `resolve`, for a tool that ends when the test says so. */
export function latch() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { opened, open };
}
