import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { buildBundle } from '../../../test/support/make-bundle.js';
import { refundRun } from '../../../test/support/refund-run.js';
import {
  BundleError,
  bundleHash,
  canonicalJson,
  hashFile,
  inspectBundle,
  MANIFEST_FILE,
  memoryFiles,
  ROLES,
  baseName,
} from './index.js';

const original = buildBundle(refundRun);
const TRANSCRIPT = 'tool_transcript.json';

/** Inspects the example after `edit` has changed its texts, by file name. */
function inspectEdited(edit, options) {
  const texts = Object.fromEntries(
    [...original.files].map(([name, bytes]) => [name, Buffer.from(bytes).toString()]),
  );
  edit(texts);
  return inspectBundle(
    memoryFiles(new Map(Object.entries(texts).map(([name, text]) => [name, new Blob([text])]))),
    options,
  );
}

/** Makes the manifest fit the files again, as a careful forger would. */
function rehash(texts, changes = {}) {
  const manifest = { ...JSON.parse(texts[MANIFEST_FILE]), ...changes };
  const paths = ROLES.map((role) => manifest[role]).filter(Boolean);
  const hashes = new Map(paths.map((path) => [baseName(path), hashFile(texts[path])]));
  texts[MANIFEST_FILE] = canonicalJson({
    ...manifest,
    artifact_hashes: Object.fromEntries(hashes),
    bundle_hash: bundleHash(hashes),
    ...changes,
  });
}

const forge = (file, find, replacement) => (texts) => {
  texts[file] = texts[file].replace(find, replacement);
  rehash(texts);
};

const codes = ({ findings }) => findings.map(({ code }) => code);

it('reports what the run was, reading each file once', async () => {
  const files = memoryFiles(original.files);
  const reads = [];
  const result = await inspectBundle({ ...files, read: (path) => (reads.push(path), files.read(path)) });
  expect(result).toMatchObject({
    kind: 'agent',
    root: original.root,
    manifestHash: original.manifestHash,
    intact: true,
    findings: [],
    agent: 'support-agent',
    mode: 'live',
    policyDigest: hashFile(refundRun.policy),
    calls: { executed: 4, blocked: 1, phantom: 0 },
    events: 9,
  });
  expect(reads).toHaveLength(original.files.size);
  expect(new Set(reads)).toEqual(new Set(original.files.keys()));
});

it("the state after a step's last call is the root of the run cut off there", async () => {
  const whole = await inspectBundle(memoryFiles(buildBundle({ steps: [{ calls: [{ tool: 'a' }] }] }).files));
  expect(whole.stateAt(0)).toBe(buildBundle({ steps: [] }).root);
  expect([whole.stateAt(2), whole.stateAt(3)]).toEqual([whole.root, undefined]);
});

describe('what Cogitator accepts but never writes fails, also with rootOnly', () => {
  const moveTranscript = (to, leftBehind) => (texts) => {
    texts[to] = texts[TRANSCRIPT];
    delete texts[TRANSCRIPT];
    if (leftBehind) texts[leftBehind] = '{"entries":[]}';
    rehash(texts, { tool_transcript_json: to });
  };
  const clash = (texts) => {
    texts['old/hash_chain.txt'] = texts['drift_report.json'];
    delete texts['drift_report.json'];
    rehash(texts, { drift_report_json: 'old/hash_chain.txt' });
  };

  it.each([
    ['decoy_file', moveTranscript(`real/${TRANSCRIPT}`, TRANSCRIPT)],
    ['decoy_file', moveTranscript('real.json', 'Tool_Transcript.json')],
    ['decoy_file', (texts) => rehash(texts, { witness_root_txt: null })],
    ['name_clash', clash],
    ['unhashed_member', forge(TRANSCRIPT, '"kind":"ok"', '"kind":"ok","approved_by":"audit"')],
    ['unhashed_member', forge(TRANSCRIPT, '"kind":"ok"', '"kind":"ok","__proto__":{}')],
    ['unusual_spelling', forge(TRANSCRIPT, '"disposition":"blocked"', '"disposition":{"blocked":null}')],
    ['policy_digest_mismatch', forge(TRANSCRIPT, /"policy_digest":"\w+",/, '')],
    ['mode_mismatch', forge(TRANSCRIPT, '"mode":"live"', '"mode":"replay"')],
  ])('%s %#', async (code, edit) => {
    for (const rootOnly of [false, true]) {
      const result = await inspectEdited(edit, { rootOnly });
      expect(result).toMatchObject({ root: original.root, intact: false });
      expect(codes(result)).toContain(code);
    }
  });

  it('a file in a subfolder is fine with no decoy above it', async () => {
    expect(codes(await inspectEdited(moveTranscript(`real/${TRANSCRIPT}`)))).toEqual([]);
  });
});

describe('a bundle that fails its manifest passes with rootOnly', () => {
  const change = (edit) => (texts) => (texts['meta.json'] = edit(texts['meta.json']));

  it.each([
    ['from LF to CRLF', change((text) => text.replace('\n', '\r\n'))],
    ['line end at its end', change((text) => text.trim())],
    ['reformatted', change((text) => JSON.stringify(JSON.parse(text), null, 2))],
    ['byte order mark', (texts) => (texts['witness_root.txt'] = `\ufeff${original.root}\r\n`)],
    ['hash_chain.txt is missing', (texts) => delete texts['hash_chain.txt']],
    ['has no hash for meta.json', (texts) => rehash(texts, { artifact_hashes: {} })],
    ['bundle_hash is not', (texts) => rehash(texts, { bundle_hash: '' })],
  ])('%s', async (cause, edit) => {
    const { intact, findings } = await inspectEdited(edit);
    expect(intact).toBe(false);
    expect(findings[0]).toMatchObject({ scope: 'files', message: expect.stringContaining(cause) });
    expect(await inspectEdited(edit, { rootOnly: true })).toMatchObject({
      intact: true,
      root: original.root,
    });
  });

  it('a real change is not called harmless', async () => {
    const { findings } = await inspectEdited(change((text) => `${text.replace('4711', '4712')}\r\n`));
    expect(findings.map(({ code }) => code)).toEqual(['root_mismatch', 'file_changed']);
    expect(findings[1].message).toBe('meta.json differs from its hash in the manifest');
  });
});

it('an unlisted file is a note, with its name made safe to print', async () => {
  const { intact, findings } = await inspectEdited((texts) => (texts['\x1b[2J.txt'] = ''));
  expect(intact).toBe(true);
  expect(findings).toMatchObject([
    { code: 'unlisted_file', message: expect.stringContaining('"\\u001b[2J.txt"') },
  ]);
});

it('an argument changed in one file names the call and the file', async () => {
  await expect(
    inspectEdited((texts) => (texts[TRANSCRIPT] = texts[TRANSCRIPT].replace('50000', '500'))),
  ).rejects.toThrow(/arguments of call 3 \("payments.refund"\).*tool_transcript.json differs/);
});

it('a damaged bundle never passes as the original, and fails only with a typed error', async () => {
  const damage = fc.tuple(
    fc.constantFrom(...original.files.keys()),
    fc.nat(),
    fc.integer({ min: 1, max: 255 }),
  );
  await fc.assert(
    fc.asyncProperty(damage, async ([name, at, bits]) => {
      const bytes = original.files.get(name).slice();
      bytes[at % bytes.length] ^= bits;
      const result = await inspectBundle(memoryFiles(new Map(original.files).set(name, bytes))).catch(
        (error) => error,
      );
      if (result instanceof Error) expect(result).toBeInstanceOf(BundleError);
      else expect(result.intact && result.manifestHash === original.manifestHash).toBe(false);
    }),
    { seed: 20261225, numRuns: 1000 },
  );
});
