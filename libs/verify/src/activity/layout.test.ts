import fc from 'fast-check';
import { expect, it } from 'vitest';
import { activityIn } from '../../../../test/support/activity.js';
import { record } from '../../../../test/support/recorded-run.js';
import { contentLines } from '../index.js';

const textOf = (content, width = 120) =>
  [...contentLines(content, [], width)]
    .map(
      ({ depth, spans, block }) =>
        '  '.repeat(depth) + (block ? '| ' : '') + spans.map((span) => span.text ?? span).join(''),
    )
    .map((line) => line.trimEnd())
    .join('\n');
const stored = (value, width) => textOf({ state: 'shown', value }, width);

/** How a tool's answer reads after the real recorder has stored it. */
async function answerOf(tool) {
  const { folder } = await record(async (run) => {
    try {
      const result = run.tool('t', tool)();
      if (result?.[Symbol.toStringTag] === 'Generator') Array.from(result);
    } catch {}
  });
  const { output, error } = (await activityIn(folder)).items[0];
  return textOf(output ?? error.message);
}

class Paid {
  id = 7;
}
const cycle = [];
cycle.push(cycle);

it.each([
  [
    [0.7, -0, NaN, 2 ** 53, 2n ** 63n, 5n, undefined],
    '[0.7, -0, NaN, 9007199254740992, 9223372036854775808, 5, undefined]',
  ],
  [['\ud83d', '0.7', 'a "b" \\'], '["\ud83d", "0.7", "a \\"b\\" \\\\"]'],
  [[Uint8Array.of(1, 2), Buffer.from('hé')], '[<2 bytes, in base64> "AQI=", <3 bytes> "hé"]'],
  [[new Date(0), new Date(NaN)], '[1970-01-01T00:00:00.000Z, <invalid date>]'],
  [
    [new Set([2, 1]), new Map([[1, 'a']]), new Map([['k', 1]])],
    '[<set> [2, 1], <map> [[1, "a"]], <map> {k: 1}]',
  ],
  [{ '$holdfast:skipped': 'size' }, '{"$holdfast:skipped": "size"}'],
  [
    [new Paid(), new URL('https://a.example')],
    '[<instance Paid> {id: 7}, <instance URL> "https://a.example/"]',
  ],
  [
    [Promise.resolve(), function pay() {}, Symbol.for('id')],
    '[<instance Promise>, <function pay>, <symbol id>]',
  ],
  [[new TypeError('no', { cause: 1 })], '[<error TypeError> {message: "no", cause: 1}]'],
  [cycle, '[<a value that holds this one>]'],
  [
    Object.defineProperty({}, 'a', { enumerable: true, get: () => cycle.no.no }),
    '{a: <not recorded: reading it threw>}',
  ],
])('a recorded value reads as a person would expect: %#', async (value, expected) => {
  expect(await answerOf(() => value)).toBe(expected);
});

it('what does not fit on a line is indented', () => {
  const messages = [{ content: 'Be kind.\r\nBe brief.', role: 'system' }, { role: 'user' }];
  expect(stored({ messages })).toBe(`
  messages:
    - content:
        | Be kind.
        | Be brief.
      role: "system"
    - {role: "user"}`);
});

it('a stream is listed, and then joined', async () => {
  const text = await answerOf(function* () {
    yield* ['Dear A', 'nna'];
  });
  expect(text).toBe('<stream> ["Dear A", "nna"]\n  <joined> "Dear Anna"');
});

it('a failure shows what was thrown, and the chunks before it', async () => {
  const thrown = Object.assign(new RangeError('too far'), { code: 'E_FAR' });
  const fail = () => {
    throw thrown;
  };
  expect(await answerOf(fail)).toBe('<error RangeError> {message: "too far", code: "E_FAR"}');
  const text = await answerOf(function* () {
    yield 1;
    fail();
  });
  expect(text).toMatch(/^<failure>\n {2}thrown: <error RangeError> .*\n {2}chunks: <stream> \[1\]$/);
});

it('JSON in a text is laid out, with no tag read and nothing lost', () => {
  expect(stored('{"a":"\\u00e9","t":0.5}')).toBe('<JSON text> {a: "é", t: 0.5}');
  expect(stored('{"$holdfast:skipped":"size"}')).toBe('<JSON text> {"$holdfast:skipped": "size"}');
  for (const text of ['{"to":"a","to":"b"}', '{"n":0.100000000000000000000000001}', '{"n":1e999}'])
    expect(stored(text)).toBe(`\n  | ${text}`);
});

it("a model's events are joined, each answer apart", () => {
  const event = (index, content) =>
    `data: ${JSON.stringify({ choices: [{ index, delta: { content } }] })}\n\n`;
  const text = stored(event(0, 'An') + event(1, 'B') + event(0, 'na') + event(1, 'ob'));
  expect(text).toContain('<joined "choices[0].delta.content"> "Anna"');
  expect(text).toContain('<joined "choices[1].delta.content"> "Bob"');
});

it('a text never reads as one of our words', () => {
  expect(textOf({ state: 'withheld' })).toBe('<withheld>');
  expect(stored('<withheld>')).toBe('"<withheld>"');
  expect(stored('<withheld>\n<erased>')).toBe('\n  | <withheld>\n  | <erased>');
  expect(stored({ '$holdfast:number': '<erased>' })).toBe('{"$holdfast:number": "<erased>"}');
});

it('whatever a bundle holds under a tag, its text is shown, and never as ours', () => {
  const tags =
    'number bigint string bytes date map set object instance error function symbol cycle skipped omitted stream failure';
  const names = 'class base name data value bytes sha256 for chunks thrown enumerable __proto__'.split(' ');
  const { json } = fc.letrec((tie) => ({
    json: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom('MINE', 1, null),
      fc.array(tie('json'), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom(...names), tie('json'), { maxKeys: 3 }),
      fc
        .tuple(fc.constantFrom(...tags.split(' ')), tie('json'))
        .map(([tag, inner]) => ({ [`$holdfast:${tag}`]: inner })),
    ),
  }));
  fc.assert(
    fc.property(json, fc.constantFrom(0, 30, 200), (value, width) => {
      const spans = [...contentLines({ state: 'shown', value }, [], width)].flatMap((line) => line.spans);
      expect(spans.filter((span) => typeof span === 'string').join('')).not.toContain('MINE');
      expect(spans.some(({ text }) => text?.includes('MINE'))).toBe(JSON.stringify(value).includes('MINE'));
    }),
    { seed: 20261231, numRuns: 5000 },
  );
});

it('a JSON text of more than 4 MiB stays text, and is whole', () => {
  const text = (length) => `["${'x'.repeat(length - 4)}"]`;
  expect(stored(text(2 ** 22)).startsWith('<JSON text>')).toBe(true);
  expect(stored(text(2 ** 22 + 1)) === `\n  | ${text(2 ** 22 + 1)}`).toBe(true);
});
