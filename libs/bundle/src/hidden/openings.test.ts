// The vectors are published, and commitments are in logs for ever: where one of these fails, the code is wrong.
import { createHash } from 'node:crypto';
import { expect, it } from 'vitest';
import { filesWithOpenings, hiddenVectors } from '../../../../test/support/hidden-vectors.js';
import {
  agentMeta,
  canonicalJson,
  formatBundle,
  formatOpening,
  HIDDEN_SOURCE,
  hiddenDigest,
  hiddenText,
  hiddenValue,
  inspectBundle,
  memoryFiles,
  OPENINGS_FILE,
  openText,
  openValue,
} from '../index.js';

const SALT = new Uint8Array(32).fill(7);
const [{ text: ALL }] = hiddenVectors.openings;

function inspect(files, options = {}) {
  const blobs = Object.entries<string>(files).map(([name, text]) => [name, new Blob([text])] as const);
  return inspectBundle(memoryFiles(new Map(blobs)), { records: true, ...options });
}

/** A run of one call, and the opening of `value` under `digest`. */
function runAbout(value, { hidden = true, place }) {
  const digest = hiddenDigest(SALT, canonicalJson(value));
  const { thought = '', request = null, role = 'assistant' } = place(digest);
  const meta = agentMeta();
  if (hidden) meta.witnessed.entropy_sources.push(HIDDEN_SOURCE);
  const tool_requests = [{ tool_name: 't', arguments: request }];
  const { files } = formatBundle({
    agent: 'a',
    meta,
    steps: [{ step: 0, role, thought, action: '', tool_requests, is_final: true }],
    ops: [{ step: 0, tool_call_idx: 0, tool_name: 't', request, outcome: { kind: 'ok', output: null } }],
  });
  const opening = formatOpening(digest, Buffer.from(SALT).toString('base64'), canonicalJson(value));
  return inspect({ ...Object.fromEntries(files), [OPENINGS_FILE]: opening });
}

const codes = ({ findings }) => findings.map(({ code }) => code);

it.each(hiddenVectors.digests)('the digest of $name', ({ salt, canonical, digest }) => {
  expect(hiddenDigest(Buffer.from(salt, 'base64'), canonical)).toBe(digest);
});

it.each([5443, 5444, 5445, 100_000])('hashes all of a value of %i three-byte characters', (length) => {
  const text = '€'.repeat(length);
  const expected = createHash('sha256').update('holdfast/hidden/v1\n').update(SALT).update(text);
  expect(hiddenDigest(SALT, text)).toBe(expected.digest('hex'));
});

it.each(hiddenVectors.openings)('openings: $name', async ({ text, shown, problems }) => {
  for (const rootOnly of [false, true]) {
    const found = await inspect(filesWithOpenings(text), { rootOnly });
    expect(codes(found)).toEqual(problems);
    expect(found).toMatchObject({ root: hiddenVectors.bundle.root, intact: problems.length === 0 });
    expect([found.hidden.shown, found.records.openings.size]).toEqual([shown, shown]);
    expect(found.hidden.missing).toHaveLength(hiddenVectors.bundle.commitments.length - shown);
  }
});

it.each(hiddenVectors.openings)('the same in another layout: $name', async ({ text, shown, problems }) => {
  const found = await inspect(filesWithOpenings(text?.replaceAll('{"digest":', '{ "digest":') ?? null));
  expect([codes(found), found.hidden.shown]).toEqual([problems, shown]);
});

it.each([
  ['a value that goes on in the next line', (line) => line.replace('"order"', '\n"order"')],
  ['a line that ends with its value', (line) => line.slice(0, -1)],
  ['a last brace in the next line', (line) => `${line.slice(0, -1)}\n}`],
  ['two openings in one line', (line) => line + line],
  ['no value', (line) => line.replace(/"value":.*/, '"value":}')],
])('fails %s', async (_, change) => {
  const line = ALL.split('\n')[1];
  for (const spelled of [line, line.replace(':', ': ')]) {
    const found = await inspect(filesWithOpenings(change(spelled)));
    expect([codes(found)[0], found.hidden.shown]).toEqual(['bad_opening', 0]);
    expect(found.findings[0].message).not.toContain('undefined');
  }
});

it('lists what is missing in the order of the chain', async () => {
  const { hidden } = await inspect(filesWithOpenings(null));
  const [thought, args, by, note, ...later] = hiddenVectors.bundle.commitments;
  expect(hidden).toEqual({ shown: 0, missing: [thought, by, note, args, ...later] });
});

it('opens each member once, and tells a missing opening from a value', async () => {
  const { steps, openings } = (await inspect(filesWithOpenings(ALL))).records;
  const [thought, , , , output] = hiddenVectors.bundle.commitments;
  expect(openText(steps[0].step.thought, openings)).toEqual({
    value: 'The customer asks for a refund.',
    digest: thought,
  });
  expect(openValue(hiddenValue(output), openings).value).toEqual(hiddenValue('0'.repeat(64)));
  expect(openText(steps[0].step.thought, new Map())).toEqual({ missing: thought });
  expect(openText(steps[0].step.thought, undefined)).toEqual({ value: hiddenText(thought) });
});

it('finds no commitment in a run that is not hidden', async () => {
  const found = await runAbout(1, { hidden: false, place: (digest) => ({ request: hiddenValue(digest) }) });
  expect(codes(found)).toEqual(['unlisted_file']);
  expect([found.hidden, found.records.openings]).toEqual([undefined, undefined]);
});

it.each([
  ['inside an array', (digest) => ({ request: [hiddenValue(digest)] })],
  ['beside another member', (digest) => ({ request: { ...hiddenValue(digest), more: 1 } })],
  ["in a string's spelling, as arguments", (digest) => ({ request: hiddenText(digest) })],
  ['before more text', (digest) => ({ thought: `${hiddenText(digest)}\n` })],
  ['in a role', (digest) => ({ role: hiddenText(digest) })],
])('finds no commitment %s', async (_, place) => {
  const found = await runAbout('text', { place });
  expect(found.hidden).toEqual({ shown: 0, missing: [] });
  expect(codes(found)).toEqual(['bad_opening']);
});

it('opens a thought only to a string', async () => {
  const place = (digest) => ({ thought: hiddenText(digest) });
  expect(codes(await runAbout('text', { place }))).toEqual([]);
  expect(codes(await runAbout(['text'], { place }))).toEqual(['bad_opening']);
});

it('names the line of a false opening, and no more than ten', async () => {
  const { findings } = await inspect(filesWithOpenings(`\n${'{}\n'.repeat(1000)}`));
  expect(findings).toHaveLength(10);
  expect(findings[0].message).toMatch(/^the opening in line 2 of hidden_values.jsonl is false: /);
});

it('fails a file of openings that is not UTF-8', async () => {
  const { findings } = await inspect(filesWithOpenings(Buffer.from(`\ufeff${ALL}`, 'utf16le')));
  expect(findings).toMatchObject([{ code: 'bad_opening', message: expect.stringContaining('UTF-8') }]);
});
