import { describe, expect, it } from 'vitest';
import { damagedTexts, expectValueOrTypedError } from '../../../test/support/fuzz.ts';
import { fixedKey } from '../../../test/support/memory-log.ts';
import { typedError } from '../../../test/support/typed-error.ts';
import { formatVerifierKey, generateSignerKey } from './keys.js';
import { formatTrustFile, MAX_TRUST_FILE_LENGTH, parseTrustFile } from './trust-file.js';

const vkey = (...key) => formatVerifierKey(fixedKey(...key));

const LOG = `log ${vkey('log.example', 1)}`;
const witness = (name) => `witness ${name} ${vkey(`${name}.example`, 4)}`;
const file = (...lines) => `${lines.join('\n')}\n`;

const NESTED = file(
  `${LOG} https://log.example/`,
  `${witness('a')} https://a.example/`,
  witness('b'),
  witness('c'),
  'group some 1 a b',
  'group both 2 some c',
  'quorum both',
);

describe('a trust file', () => {
  it('lists logs, witnesses, nested groups and a quorum', () => {
    const trust = parseTrustFile(NESTED);
    expect(trust).toMatchObject({
      logs: [{ key: { name: 'log.example' }, url: 'https://log.example/' }],
      witnesses: [
        { name: 'a', key: { name: 'a.example' }, url: 'https://a.example/' },
        { name: 'b' },
        { name: 'c' },
      ],
      groups: [
        { name: 'some', threshold: 1, members: ['a', 'b'] },
        { name: 'both', threshold: 2, members: ['some', 'c'] },
      ],
      quorum: 'both',
    });
    expect(formatTrustFile(trust)).toBe(NESTED);
  });

  it('needs only a quorum', () => {
    expect(parseTrustFile('quorum none\n')).toEqual({ logs: [], witnesses: [], groups: [], quorum: 'none' });
  });

  it.each([
    ['any and all', NESTED.replace('some 1', 'some any').replace('both 2', 'both all')],
    ['comments and empty lines', `# é\n\n \t#log x\n${NESTED.replaceAll('\n', '\n \n')}`],
    ['tabs and spaces', NESTED.replaceAll(' ', ' \t ').replaceAll('\n', '\t\n ')],
    ['the log last', NESTED.replace(/^(.*\n)([^]*)/, '$2$1')],
    ['CRLF and a byte order mark', `\uFEFF${NESTED.replaceAll('\n', '\r\n')}`],
    ['line ends converted twice', NESTED.replaceAll('\n', '\r\r\n')],
    ['no last line end', NESTED.trim()],
  ])('reads the same with %s', (_name, text) => {
    expect(parseTrustFile(text)).toEqual(parseTrustFile(NESTED));
  });

  it('takes names as opaque: no folding, and only space and tab divide', () => {
    const names = ['K', '\u212A', 'k', 'a\u00A0b', '__proto__', 'all'];
    const lines = names.map((name, i) => `witness ${name} ${vkey(`w${i}`, 4)}`);
    expect(parseTrustFile(file(...lines, `group g all ${names.join(' ')}`, 'quorum g')).groups).toEqual([
      { name: 'g', threshold: 6, members: names },
    ]);
  });

  it.each([
    ['an unknown keyword', 'Log x', 'does not start with'],
    ['a log with no key', 'log', 'expected "log'],
    ['a comment after a log', `log ${vkey('other', 1)} url # why`, 'expected "log'],
    ['a damaged key', `log ${vkey('other', 1).slice(1)}`, 'key ID'],
    ["a log's key again under another name", `log ${vkey('other', 1, 'log.example')}`, 'already listed'],
    ["a witness's key as a log", `log ${vkey('other', 4)}`, "witness's key"],
    ['a witness with no name', `witness ${vkey('other', 4)}`, 'expected "witness'],
    ["a log's key as a witness", `witness c ${vkey('other', 1)}`, 'cosignature key'],
    [
      "a witness's key again under another name",
      `witness c ${vkey('other', 4, 'a.example')}`,
      'already listed',
    ],
    ['a name twice', `witness a ${vkey('other', 4)}`, 'already taken'],
    ['a witness named none', witness('none'), 'already taken'],
    ["a group with a witness's name", 'group a any b', 'already taken'],
    ['an empty group', 'group g any', 'expected "group'],
    ...['0', '3', '-1', '1.0', '0x1', 'most'].map((k) => [
      `the threshold ${k}`,
      `group g ${k} a b`,
      '1 to 2',
    ]),
    ['a member twice', 'group g 2 a a', 'already a member'],
    ['none as a member', 'group g any none', 'earlier line'],
    ['a group in itself', 'group g any g', 'earlier line'],
    ['an unknown quorum', 'quorum g', 'earlier line'],
    ['a quorum of two names', 'quorum a b', 'expected "quorum'],
    ['a control character, even in a comment', '# \x7F', 'control character'],
  ])('is refused with %s, naming the line', (_name, line, cause) => {
    const parse = () => parseTrustFile(file(LOG, witness('a'), witness('b'), line, 'quorum none'));
    expect(parse).toThrow(typedError('malformed_trust_file', 'line 4: '));
    expect(parse).toThrow(cause);
  });

  it.each([
    ['no quorum', file(LOG), 'no quorum line'],
    ['two quorums', file('quorum none', 'quorum none'), 'already a quorum'],
    ['a quorum before its witness', file('quorum a', witness('a')), 'earlier line'],
    ['a witness in two groups', file(witness('a'), 'group g 1 a', 'group h 1 a'), 'already a member'],
    ['UTF-16', Buffer.from(`\uFEFF${NESTED}`, 'utf16le').toString(), 'UTF-8'],
    ['too much text', '#'.repeat(MAX_TRUST_FILE_LENGTH + 1), 'longer than'],
  ])('is refused with %s', (_name, text, cause) => {
    expect(() => parseTrustFile(text)).toThrow(typedError('malformed_trust_file', cause));
  });

  it('holds 256 groups and no more', () => {
    const chain = (length) => Array.from({ length }, (_, i) => `group g${i + 1} 1 g${i}`);
    expect(parseTrustFile(file(witness('g0'), ...chain(256), 'quorum g256')).groups).toHaveLength(256);
    expect(() => parseTrustFile(file(witness('g0'), ...chain(257)))).toThrow('at most 256 group lines');
  });

  it.each(['', 'log ', 'witness a '])('does not show a private key that follows %j', (start) => {
    const secret = generateSignerKey('a');
    const message = expect.not.stringContaining(secret.slice(-20));
    expect(() => parseTrustFile(start + secret)).toThrow(expect.objectContaining({ message }));
  });

  it('means the same when printed back, or is a typed error, however it is damaged', () => {
    expectValueOrTypedError(damagedTexts([NESTED, file(LOG, '# note', 'quorum none')]), {
      parse: parseTrustFile,
      codes: ['malformed_trust_file'],
      check: (trust) => expect(parseTrustFile(formatTrustFile(trust))).toEqual(trust),
      runs: 500,
    });
  });
});
