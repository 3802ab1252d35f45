import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { memoryFiles } from '#bundle';
import { folderFiles } from '#bundle/node';
import { bundleReading, contentsOf, readActivity, verifyBundle } from '#verify';
import { bundleAt, checked } from '../../../../test/support/erasure-scene.js';
import { SEED } from '../../../../test/support/fuzz.js';
import { filesWith, openingsIn } from '../../../../test/support/hidden-files.js';
import { newOut, policyFile, record } from '../../../../test/support/recorded-run.js';
import { discloseValues } from './disclose.js';
import { eraseValues } from './erase.js';
import { writeFolder } from './write-folder.js';

const OPENINGS = 'hidden_values.jsonl';
const RUNS = { seed: SEED, numRuns: 30 };
const UNANCHORED = { unanchored: true };
const secret = (i) => `secret-${i}-of-a-customer`;

const policy = policyFile(
  'schema_version = 2\ndefault = "allow"',
  { id: 'ask', tool_pattern: 'asked', verdict: 'ask' },
  { id: 'no', tool_pattern: 'blocked', verdict: 'block' },
);

/** Each makes one call or step, and puts a text into it in another way. */
const ACTS = {
  argument: (run, text) => run.tool('t', async (_args) => 1)({ list: [{ text }] }),
  key: (run, text) => run.tool('t', async (_args) => 1)({ [text]: 1.5 }),
  output: (run, text) => run.tool('t', () => new Map([[1, text]]))(),
  bytes: (run, text) => run.tool('t', async () => Buffer.from(text))(),
  error: (run, text) =>
    run
      .tool('t', () => Promise.reject(new Error('no', { cause: text })))()
      .catch(() => {}),
  blocked: (run, text) =>
    run
      .tool(
        'blocked',
        async (_args) => 1,
      )(text)
      .catch(() => {}),
  approval: (run, text) => run.tool('asked', async (_args) => 1)({ letters: Array.from(text).reverse() }),
  thought: (run, thought) => run.note({ thought, action: 'go on' }),
  action: (run, action) => run.note({ action }),
  async stream(run, text) {
    const stream = run.tool('t', async function* () {
      yield* [text, ' and more'];
    });
    for await (const chunk of stream()) expect(chunk).not.toBe(undefined);
  },
};

const scripts = fc.array(
  fc.record({
    act: fc.constantFrom(...Object.keys(ACTS)),
    noise: fc.string({ unit: 'grapheme', maxLength: 5 }),
    isChosen: fc.boolean(),
  }),
  { minLength: 2, maxLength: 8 },
);

function recordScript(script) {
  const approve = async (request) => ({
    approved: true,
    by: 'on-call',
    note: request.arguments.letters.toReversed().join(''),
  });
  return record(
    async (run) => {
      for (const [i, { act, noise }] of script.entries()) await ACTS[act](run, `${secret(i)} ${noise}`);
    },
    { hide: true, policy, approve },
  );
}

const chosenIn = (script) => script.flatMap(({ isChosen }, i) => (isChosen ? secret(i) : []));
const secretsIn = (folder, script) =>
  script.map((_, i) => secret(i)).filter((text) => filesWith(folder, text).length > 0);
const erase = (folder, request) =>
  eraseValues([folder], { reason: 'asked', ...UNANCHORED, recorder: () => expect.unreachable(), ...request });
const gone = (values) => values.map(() => 'withheld');

async function disclose(folder, selectors) {
  const out = `${folder}-copy`;
  writeFolder(out, (await discloseValues(await bundleAt(folder), selectors)).files, `${out}.tmp`);
  return out;
}

async function valuesIn(files) {
  const { verdict, bundle } = await bundleReading(files, checked(UNANCHORED));
  expect(verdict.ok).toBe(true);
  const { items } = await readActivity(files, bundle);
  return items.map((item) =>
    contentsOf(item).map(([, { state, value }]) => (state === 'shown' ? value : state)),
  );
}

it('after an erase, no file has an erased value or its salt, and every other value is as it was', () =>
  fc.assert(
    fc.asyncProperty(
      scripts.filter((script) => chosenIn(script).length > 0),
      async (script) => {
        const { folder, root } = await recordScript(script);
        const around = join(folder, '..');
        const [before, openings] = [await valuesIn(folderFiles(folder)), openingsIn(folder)];
        expect(secretsIn(around, script)).toHaveLength(script.length);
        expect(await erase(around, { matches: chosenIn(script) })).toMatchObject({
          failed: [],
          remains: [],
          erased: [{ root }],
        });

        expect(secretsIn(around, script)).toEqual(
          script.flatMap(({ isChosen }, i) => (isChosen ? [] : secret(i))),
        );
        expect(await valuesIn(folderFiles(folder))).toEqual(
          before.map((values, i) => (script[i].isChosen ? gone(values) : values)),
        );
        const kept = openingsIn(folder).map(({ digest }) => digest);
        const salts = openings.filter(({ digest }) => !kept.includes(digest)).map(({ salt }) => salt);
        expect(salts.flatMap((salt) => filesWith(around, salt))).toEqual([]);
      },
    ),
    RUNS,
  ));

it('a disclosure has the selected values, and no trace of the others', () =>
  fc.assert(
    fc.asyncProperty(scripts, async (script) => {
      const { folder, root } = await recordScript(script);
      writeFileSync(join(folder, 'copy.jsonl'), readFileSync(join(folder, OPENINGS)));
      const out = await disclose(folder, { matches: chosenIn(script) });

      expect(secretsIn(out, script)).toEqual(chosenIn(script));
      expect(await verifyBundle(folderFiles(out), { expect: root })).toMatchObject({
        ok: true,
        unlisted: [],
      });
      expect(await valuesIn(folderFiles(out))).toEqual(
        (await valuesIn(folderFiles(folder))).map((values, i) =>
          script[i].isChosen ? values : gone(values),
        ),
      );
    }),
    RUNS,
  ));

it('no opening can be changed, or moved to another position, call or run', async () => {
  // Equal values in every position of both runs, so that only the salts tell them apart.
  const agent = async (run) => {
    for (let i = 0; i < 3; i++) await run.tool('t', async (text) => text)('same');
    run.note({ thought: 'same', action: 'same' });
  };
  const [own, other] = [await record(agent, { hide: true }), await record(agent, { hide: true })];
  const { files } = await discloseValues(await bundleAt(own.folder), {});
  const openings = openingsIn(own.folder);
  const all = [...openings, ...openingsIn(other.folder)];
  const verify = (lines) => {
    const text = lines.map((line) => `${JSON.stringify(line)}\n`).join('');
    return verifyBundle(memoryFiles(new Map([...files, [OPENINGS, Buffer.from(text)]])), {
      expect: own.root,
    });
  };
  expect(await verify(openings)).toMatchObject({ ok: true, values: { shown: 8 } });

  const flip = (text, encoding, bit) => {
    const bytes = Buffer.from(text, encoding);
    bytes[bit >> 3] ^= 1 << (bit & 7);
    return bytes.toString(encoding);
  };
  const changes = fc.oneof(
    fc.jsonValue().map((value) => () => ({ value })),
    fc.nat(255).map((bit) => ({ salt }) => ({ salt: flip(salt, 'base64', bit) })),
    fc.nat(255).map((bit) => ({ digest }) => ({ digest: flip(digest, 'hex', bit) })),
    fc.constantFrom(...all).map(({ digest }) => () => ({ digest })),
    fc.constantFrom(...all).map(({ salt, value }) => () => ({ salt, value })),
    fc.constantFrom(...openingsIn(other.folder)).map((foreign) => () => foreign),
  );
  await fc.assert(
    fc.asyncProperty(fc.nat(openings.length - 1), changes, fc.boolean(), async (at, change, keepsTrueOne) => {
      const forged = { ...openings[at], ...change(openings[at]) };
      fc.pre(JSON.stringify(forged) !== JSON.stringify(openings[at]));
      const verdict = await verify(keepsTrueOne ? [...openings, forged] : openings.with(at, forged));
      expect(verdict).toMatchObject({ ok: false, code: 'bad_opening' });
    }),
    { seed: SEED, numRuns: 500 },
  );
});

it("a value that looks like a commitment, even one of the run's own, stays a value", () => {
  const lookalikes = fc.constantFrom(
    (digest) => ({ '$holdfast:hidden': digest }),
    (digest) => [{ '$holdfast:hidden': digest }],
    (digest) => `$holdfast:hidden:${digest}`,
    (digest) => ({ digest, salt: '', value: 1 }),
  );
  return fc.assert(
    fc.asyncProperty(lookalikes, fc.boolean(), async (lookalike, isOwn) => {
      const folder = newOut();
      const { result: digest } = await record(
        async (run) => {
          const echo = run.tool('echo', async (value) => value);
          await echo(secret(0));
          const digest = isOwn ? openingsIn(folder)[0].digest : 'ab'.repeat(32);
          await echo(lookalike(digest));
          run.note({ thought: `$holdfast:hidden:${digest}` });
          return digest;
        },
        { hide: true, out: folder },
      );
      const [first, ...others] = await valuesIn(folderFiles(folder));
      for (const value of others.flat()) expect(JSON.stringify(value)).toContain(digest);

      // It neither brings along the value that it seems to name, nor goes with that one.
      const disclosure = await discloseValues(await bundleAt(folder), { matches: [digest] });
      expect(await valuesIn(disclosure.open())).toEqual([gone(first), ...others]);
      const copy = await disclose(folder, { calls: [0], matches: [digest] });
      await erase(folder, { calls: [0] });
      expect(await valuesIn(folderFiles(folder))).toEqual([gone(first), ...others]);
      await erase(copy, { matches: [digest] });
      expect(await valuesIn(folderFiles(copy))).toEqual([first, ...others.map(gone)]);
    }),
    { seed: SEED, numRuns: 16 },
  );
});
