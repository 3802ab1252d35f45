import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import supertest from 'supertest';
import { expect, onTestFinished, vi } from 'vitest';
import { ABANDONED_FACTOR, inspectBundle } from '#bundle';
import { folderFiles } from '#bundle/node';
import { startCollector } from '../../support/collector-process.js';
import { policyFile } from '../../support/recorded-run.ts';

export const paymentsPolicy = () =>
  policyFile(
    'schema_version = 2\ndefault = "allow"',
    {
      id: 'large',
      tool_pattern: 'pay.refund',
      when: 'args.cents > 10000',
      verdict: 'block',
      reason: 'too large',
    },
    { id: 'mail', tool_pattern: 'mail.send', verdict: 'phantom', reason: 'a dry run' },
    { id: 'wire', tool_pattern: 'pay.wire', verdict: 'ask', reason: 'a wire needs approval' },
  );

/** A collector that ends with the test. */
export async function collectorForTest(options) {
  const collector = await startCollector(options);
  onTestFinished(() => collector.remove());
  return collector;
}

/** A string is sent as it is. */
export function post(collector, path, body, key) {
  const request = supertest(collector.url).post(path);
  if (key !== undefined) request.set('Idempotency-Key', key);
  return body === undefined ? request : request.type('json').send(body);
}

export async function openRun(collector, body) {
  const { id, name } = (await post(collector, '/runs', body).expect(201)).body;
  const send = (path, body, key) => post(collector, `/runs/${id}/${path}`, body, key);
  return {
    id,
    name,
    folder: join(collector.out, name),
    send,
    call: async (tool, args = {}, key) =>
      (await send('calls', { tool, arguments: args }, key).expect(200)).body,
    seal: async () => (await send('seal').expect(200)).body,
  };
}

export async function expectProblem(request, status, code) {
  const { body, type } = await request;
  expect({ type, ...body }).toMatchObject({ status, code });
  expect(type).toBe('application/problem+json');
  return body;
}

/** What an intact bundle holds. */
export async function contentsOf(folder) {
  const { findings, records } = await inspectBundle(folderFiles(folder), { records: true });
  expect(findings).toEqual([]);
  return {
    steps: records.steps.map(({ step }) => step),
    ops: records.steps.flatMap(({ ops }) => ops),
    isAbandoned: records.meta.provenance.variability_factors.includes(ABANDONED_FACTOR),
  };
}

/** The names and the text of all files beneath a folder. */
export function allTextIn(folder) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => `${name}\n${readFileSync(join(parentPath, name), 'utf8')}`)
    .join('\n');
}

export const eventually = (check) => vi.waitFor(check, { timeout: 120_000, interval: 50 });
