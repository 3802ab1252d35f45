import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect } from 'vitest';
import { inspectBundle } from '#bundle';
import { folderFiles } from '#bundle/node';

/** The files in and below `folder` that hold `text`, as it is or in base64 or hex. */
export function filesWith(folder, text) {
  const inBase64 = [0, 1, 2].map((shift) => {
    const bytes = Buffer.concat([Buffer.alloc(shift), Buffer.from(text)]);
    return bytes.toString('base64').slice(shift && shift + 1, Math.floor((bytes.length * 4) / 3));
  });
  const spellings = [text, Buffer.from(text).toString('hex'), ...inBase64];
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => spellings.some((spelling) => readFileSync(path).includes(spelling)))
    .map((path) => relative(folder, path))
    .sort();
}

export function openingsIn(folder) {
  const lines = readFileSync(join(folder, 'hidden_values.jsonl'), 'utf8').split('\n');
  return lines.slice(0, -1).map((line) => JSON.parse(line));
}

/** Checks that the bundle is sound, which includes that each opening is true and is used. */
export async function hiddenBundle(folder) {
  const inspection = await inspectBundle(folderFiles(folder), { records: true });
  expect(inspection.findings).toEqual([]);
  return inspection;
}
