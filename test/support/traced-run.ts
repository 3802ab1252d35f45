import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import { ABANDONED_FACTOR, inspectBundle, OBSERVED_SOURCE } from '#bundle';
import { folderFiles } from '#bundle/node';
import { parseWireJson } from '#recorder';
import { scrape } from './metrics.ts';

/** What the intact bundle of a trace holds. `notes(role)` gives those notes' JSON. */
export async function tracedRun(folder) {
  const { findings, records, root } = await inspectBundle(folderFiles(folder), { records: true });
  expect(findings).toEqual([]);
  expect(records.meta.witnessed.entropy_sources).toContain(OBSERVED_SOURCE);
  const notes = (role) =>
    records.steps
      .filter(({ step }) => step.role === role)
      .map(({ step }) => parseWireJson(step.action).value);
  return {
    root,
    notes,
    agent: records.manifest.agent,
    spanIds: notes('span').map((span) => span.span_id),
    ops: records.steps.flatMap(({ ops }) => ops),
    details: JSON.parse(readFileSync(join(folder, 'run_details.json'), 'utf8')),
    isAbandoned: records.meta.provenance.variability_factors.includes(ABANDONED_FACTOR),
    policy: records.meta.witnessed.policy_digest,
  };
}

export const runNames = ({ out }) =>
  readdirSync(out)
    .filter((name) => existsSync(join(out, name, 'witness_manifest.json')))
    .toSorted();

/** Waits until no more than `left` traces are open. */
export const tracesSealed = ({ url }, left = 0) =>
  vi.waitFor(
    async () => expect((await scrape(url))['holdfast_collector_open_runs{source="otlp"}']).toBe(left),
    {
      timeout: 120_000,
      interval: 50,
    },
  );
