import { expect } from 'vitest';
import { inspectBundle } from '#bundle';
import { folderFiles } from '#bundle/node';

/** The calls and refusals of a bundle, in order. The bundle must be intact. */
export async function recordedOps(folder) {
  const { findings, records } = await inspectBundle(folderFiles(folder), { records: true });
  expect(findings).toEqual([]);
  return records.steps.flatMap(({ ops }) => ops);
}
