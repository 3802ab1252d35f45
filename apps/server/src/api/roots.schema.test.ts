import fc from 'fast-check';
import { expect, it } from 'vitest';
import { isPlainSubmission, submissionSchema } from './roots.schema.js';

const DIGEST = 'ab'.repeat(32);
const odd = fc.constantFrom(null, true, 1n, 0.5, '', [], [DIGEST], {});
const mostly = (good, ...bad) =>
  fc.oneof({ weight: 8, arbitrary: fc.constantFrom(...good) }, fc.constantFrom(...bad), odd);
const digest = mostly(
  [DIGEST],
  DIGEST.toUpperCase(),
  ` ${DIGEST}`,
  `${DIGEST}\n`,
  DIGEST.slice(1),
  `${DIGEST}0`,
);

it('calls plain only what the schema would give back unchanged, and all such unsigned submissions', () => {
  const members = {
    root: digest,
    run: mostly(
      ['a', 'ci/1', 'r'.repeat(200)],
      '/a',
      'a b',
      'a\n',
      'r'.repeat(201),
      `holdfast_${'x'.repeat(43)}`,
      7,
    ),
    events: mostly([0, 7, Number.MAX_SAFE_INTEGER], -1, 2 ** 53, '1'),
    manifest: digest,
  };
  const known = fc.record(members, { requiredKeys: [], noNullPrototype: true });
  const extended = fc.tuple(known, fc.constantFrom('signature', 'roots', '__proto__'));
  const value = fc.oneof(
    { weight: 8, arbitrary: known },
    extended.map(([base, name]) => ({ ...base, [name]: 'x' })),
    odd,
  );
  let plain = 0;
  const agrees = (input) => {
    const { success, data } = submissionSchema.safeParse(input);
    const isUnchanged =
      success &&
      Object.entries(input).every(([name, member]) => Object.hasOwn(data, name) && data[name] === member);
    expect(isPlainSubmission(input)).toBe(isUnchanged);
    plain += Number(isUnchanged);
  };
  fc.assert(fc.property(value, agrees), { seed: 1, numRuns: 5000 });
  expect(plain).toBeGreaterThan(200);
});
