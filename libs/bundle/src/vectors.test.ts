// The vectors are published, and roots are in logs for ever: where one of these fails, the code is wrong.
import { expect, it } from 'vitest';
import { editedFiles, vectors } from '../../../test/support/root-vectors.js';
import {
  canonicalJson,
  formatBundle,
  inspectBundle,
  memoryFiles,
  opEvent,
  parseStrictJson,
  stepEvent,
} from './index.js';

const bytesOf = (files) =>
  new Map(Object.entries<string>(files).map(([name, text]) => [name, new TextEncoder().encode(text)]));
const inspect = (files) => inspectBundle(memoryFiles(bytesOf(files)), { records: true });

it.each(vectors.json.filter(({ canonical }) => canonical !== null))(
  'canonical JSON: $name',
  ({ input, canonical }) => expect(canonicalJson(parseStrictJson(input))).toBe(canonical),
);

it.each(vectors.json.filter(({ canonical }) => canonical === null))('refuses $name', ({ input }) => {
  expect(() => canonicalJson(parseStrictJson(input))).toThrow(
    expect.objectContaining({ code: 'malformed_json' }),
  );
});

it.each(vectors.bundles)('the bundle $name has its events, chain and hashes', async (bundle) => {
  const { records, findings, events, stateAt, root, manifestHash = null } = await inspect(bundle.files);
  expect(findings).toEqual([]);
  expect(bundle).toMatchObject({
    witnessed: canonicalJson(records.meta.witnessed),
    events: [
      ...records.steps.flatMap(({ step, ops }) => [stepEvent(step), ...ops.map(opEvent)]),
      ...records.traceEvents.map(canonicalJson),
    ],
    chain: Array.from({ length: events + 1 }, (_, count) => stateAt(count)),
    root,
    manifestHash,
  });
});

it.each(vectors.bundles.filter(({ manifestHash }) => manifestHash !== null))(
  'the bundle $name is written byte for byte',
  async ({ files, root, manifestHash }) => {
    const { meta, manifest, steps } = (await inspect(files)).records;
    const written = formatBundle({
      agent: manifest.agent,
      meta,
      steps: steps.map(({ step }) => step),
      ops: steps.flatMap(({ ops }) => ops),
    });
    expect(written).toEqual({ root, manifestHash, files: bytesOf(files) });
  },
);

it.each(vectors.edits)('an edit: $name', async (edit) => {
  const verdict = await inspect(editedFiles(edit)).then(
    ({ root, findings }) => ({ root, problems: findings.map(({ code }) => code).sort() }),
    ({ code }) => ({ root: null, problems: [code] }),
  );
  expect(verdict).toEqual({ root: edit.root, problems: edit.problems });
});
