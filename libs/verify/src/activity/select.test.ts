import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { activityIn, activityOf, hiddenSteps } from '../../../../test/support/activity.js';
import { buildBundle } from '../../../../test/support/make-bundle.js';
import { record } from '../../../../test/support/recorded-run.js';
import { itemName, selectAll, selectAny } from '../index.js';
import { TextSearch } from './text-search.js';
import { readValue } from './value.js';

const finds = (text, stored) => new TextSearch([text]).inValue(readValue(stored));
const bytes = (...parts) => ({ '$holdfast:bytes': Buffer.from(...parts).toString('base64') });
const stream = (...chunks) => ({ '$holdfast:stream': { chunks } });
const ascii = (value) =>
  JSON.stringify(value).replace(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
const names = ({ items }) => items.map(itemName);

describe('a text is found', () => {
  const NAME = 'Zoë Weiß';
  const encoded = Buffer.from(NAME);

  it.each([
    ['in another case', 'ZOË WEISS'],
    ['decomposed', NAME.normalize('NFD')],
    ['over a line end', 'Dear Zoë\r\n   Weiß,'],
    ['with invisible marks', 'Zo\u00adë\u00a0\u200bWeiß'],
    ["as a member's name", { [NAME]: 1 }],
    ["as a map's key", { '$holdfast:map': [[NAME, 1]] }],
    ['beside a lone surrogate', { '$holdfast:string': JSON.stringify(`\ud800${NAME}`) }],
    ['in JSON in JSON', ascii({ arguments: ascii({ name: NAME }) })],
    ['in a URL', `https://a.example/?q=${encodeURIComponent(NAME)}`],
    ['in a form', String(new URLSearchParams({ name: NAME }))],
    ['in a form in Latin-1', 'name=Zo%EB+Wei%DF'],
    ['in JSON in a URL in a URL', encodeURIComponent(encodeURIComponent(ascii([NAME])))],
    ['in HTML', '<b>Zo&#235;&nbsp;Wei&#xDF;</b>'],
    ['in bytes', bytes(Buffer.concat([Buffer.of(0xff, 0), encoded]))],
    ['in Latin-1 bytes', bytes(NAME, 'latin1')],
    ['in UTF-16 bytes', bytes(NAME, 'utf16le')],
    ['over chunks', stream('Zo', 'ë We', 'iß')],
    ['over chunks that split a character', stream(bytes(encoded.subarray(0, 3)), bytes(encoded.subarray(3)))],
    [
      'over chunks that are objects',
      stream({ delta: 'Zoë ', id: 'a' }, { usage: 1 }, { delta: 'Weiß', id: 'b' }),
    ],
    [
      'over server-sent events',
      'event: a\r\ndata: {"text":"Zo\\u00eb"}\r\n\r\ndata: {"text":" Weiß"}\r\n\r\n',
    ],
    ['over JSON lines', '{"response":"Zoë W"}\n{"response":"eiß"}\n'],
    ['where two windows meet', `${'x'.repeat(2 ** 18 - 5)}${encodeURIComponent(NAME)}${'x'.repeat(9000)}`],
  ])('%s', (_where, stored) => {
    expect(finds(NAME, stored)).toBe(true);
    expect(finds('Zoë Weise', stored)).toBe(false);
  });

  it.each([
    ['4711', { customer: 4711 }],
    ['0.7', { '$holdfast:number': '0.7' }],
    ['18446744073709551615', 2n ** 64n - 1n],
    ['1990-05-17', { '$holdfast:date': '1990-05-17T00:00:00.000Z' }],
    ['ΟΔΟΣ', 'οδοσήμανση'],
    ['İpek Işık', 'ipek işik'],
    ["O'Brien", 'O’Brien'],
    ['+49 170 1', 'tel=%2B49+170+1'],
    [' anna@example.com\n', 'to=Anna%40example.com'],
    ['corp\\nina', 'CORP\\nina'],
  ])('%s', (text, stored) => expect(finds(text, stored)).toBe(true));

  it('under any three encodings, one inside the other', () => {
    const encoding = fc.constantFrom(JSON.stringify, ascii, encodeURIComponent);
    const word = fc.stringMatching(/^[a-zé@."\\%&+中 ]{0,12}[a-zß]$/);
    fc.assert(
      fc.property(word, fc.array(encoding, { maxLength: 3 }), (text, encodings) => {
        expect(
          finds(
            text,
            encodings.reduce((inner, encode) => encode(inner), `to ${text}.`),
          ),
        ).toBe(true);
      }),
      { seed: 20261231, numRuns: 3000 },
    );
  });

  it('in what a tool threw', async () => {
    const { folder } = await record((run) =>
      run
        .tool('t', () => Promise.reject(new TypeError('no', { cause: `"${NAME}"` })))()
        .catch(() => {}),
    );
    expect(names(selectAny(await activityIn(folder), { matches: [`"${NAME}"`] }))).toEqual(['call 0']);
  });
});

it.each([
  ['Jose', 'José'],
  ['holdfast', { '$holdfast:number': '0.7' }],
  ['annabel', ['anna', 'bel']],
  ['anna', btoa('anna')],
])('%s is not found in %j', (text, stored) => expect(finds(text, stored)).toBe(false));

it.each([
  ['ana@example.com', 'diana@example.com', false],
  ['47', { id: 4711 }, false],
  ['Анна', 'Жанна', false],
  ['ana', 'diana and Ana.', true],
  ['ana', 'to%3Aana\\n', true],
  ['@example.com', 'ana@example.com', true],
  ['王芳', '请给王芳退款', true],
])('as whole words, %s in %j: %s', (text, stored, isFound) => {
  expect(finds(text, stored)).toBe(true);
  expect(new TextSearch([text], true).inValue(readValue(stored))).toBe(isFound);
});

describe('a selection', () => {
  const steps = [
    { thought: 'Anna asks', calls: [{ tool: 'orders.get', args: 'for Anna', output: 'paid' }] },
    { thought: 'Bob asks', calls: [{ tool: 'pay.refund', args: 'for Bob', output: 'sent' }] },
    { thought: 'Then', calls: [{ tool: 'mail.anna', args: 'hello', output: 'queued' }] },
  ];

  it('adds up for an erasure, and narrows for a reader', async () => {
    const activity = await activityOf(hiddenSteps(steps).files);
    const selectors = { tools: [' PAY.* '], matches: ['anna'] };
    expect(names(selectAny(activity, selectors))).toEqual(['step 0', 'call 0', 'call 1']);
    expect(names(selectAll(activity, selectors))).toEqual([]);
    expect(names(selectAll(activity, { tools: ['**'], matches: ['anna'] }))).toEqual(['call 0', 'call 2']);
    expect([selectAny(activity, {}).items.length, selectAll(activity, {}).items.length]).toEqual([0, 6]);
    expect(selectAny(activity, { calls: [2, 3] })).toMatchObject({ items: [{ call: 2 }], absentCalls: [3] });
  });

  it('says where it could not look, and where no opening holds the text', async () => {
    const activity = await activityOf(hiddenSteps(steps, ['paid', 'for Bob']).files);
    const { unsearched, plain } = selectAny(
      { ...activity, labels: [['for', 'Anna']] },
      { matches: ['anna'] },
    );
    expect(unsearched.map(itemName)).toEqual(['call 1']);
    expect(plain).toMatchObject([{ place: 'label' }, { place: 'tool', item: { call: 2 } }]);
    const open = selectAny(await activityOf(buildBundle({ steps }).files), { matches: ['bob'] });
    expect(open.plain.map(({ place }) => place)).toEqual(['value', 'value']);
  });

  it('needs every label name, with any of its values', async () => {
    const labels = Object.entries({ team: 'Support', ticket: '4711' });
    const activity = { ...(await activityOf(buildBundle({ steps }).files)), labels };
    const has = (text, run = activity) =>
      selectAll(run, { labels: text.split(' ').map((label) => label.split('=')) }).hasLabels;
    expect(['team=support ticket=4711', 'ticket=1 ticket=4711'].map((text) => has(text))).toEqual([
      'yes',
      'yes',
    ]);
    expect(['team=support ticket=1', 'ticket=471'].map((text) => has(text))).toEqual(['no', 'no']);
    expect(has('team=support', { ...activity, labels: [], detailsUnreadable: true })).toBe('unknown');
  });

  it.each(['', ' \n', '\u200b'])('refuses the text %j, which is in everything', async (text) => {
    const activity = await activityOf(buildBundle({ steps }).files);
    expect(() => selectAny(activity, { matches: ['anna', text] })).toThrow('is empty');
  });
});
