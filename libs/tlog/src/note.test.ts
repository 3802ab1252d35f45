import { describe, expect, it } from 'vitest';
import { damagedTexts, expectValueOrTypedError } from '../../../test/support/fuzz.ts';
import { typedError } from '../../../test/support/typed-error.ts';
import { utf8 } from './bytes.js';
import { generateSignerKey, parseSignerKey, parseVerifierKey, verifySignature } from './keys.js';
import { formatNote, MAX_NOTE_LENGTH, parseNote, signaturesBy, signNote } from './note.js';

const LINE = '— a AAAAAAE=\n';

describe('a signed note', () => {
  it('verifies the example in signed-note', () => {
    const key = parseVerifierKey('example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k');
    const note = parseNote(
      'This is an example message.\n\n— example.com/foo Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM=\n',
    );
    expect(verifySignature(key, utf8(note.text), signaturesBy(note, key)[0].signature)).toBe(true);
  });

  it('ends its text at the last empty line', () => {
    const text = `one\n\n${LINE}\ntwo\n`;
    expect(parseNote(signNote(text, parseSignerKey(generateSignerKey('b'))))).toMatchObject({
      text,
      signatures: [{ name: 'b' }],
    });
  });

  it("takes a line for a key's only if both name and ID match", () => {
    const note = parseNote(`text\n\n— b AAAAAAE=\n— a AAAAAQI=\n— a AAAAAAM=\n`);
    expect(signaturesBy(note, { name: 'a', id: '00000000' })).toEqual([note.signatures[2]]);
  });

  it('holds 100 signatures of 5 kB each', () => {
    const line = `— a ${Buffer.alloc(5000).toString('base64')}\n`;
    expect(parseNote(`text\n\n${line.repeat(100)}`).signatures).toHaveLength(100);
  });

  it.each([
    ['no signature', 'text\n\n', 'no signatures'],
    ['no empty line', `text\n${LINE}`, 'no signatures'],
    ['no last line end', `text\n\n${LINE.trim()}`, 'no line end'],
    ['a tab', `te\txt\n\n${LINE}`, 'control character'],
    ['half a surrogate pair', `\uD800\n\n${LINE}`, 'control character'],
    ['a + in a name', 'text\n\n— a+b AAAAAAE=\n', 'signature line 1'],
    ['a key ID alone', `text\n\n${LINE}— a AAAAAA==\n`, 'signature line 2'],
    ['loose base64', 'text\n\n— a AAAAAAF=\n', 'signature line 1'],
    ['a dash from another encoding', 'text\n\nâ€” a AAAAAAE=\n', 'UTF-8'],
    ['101 signatures', `text\n\n${LINE.repeat(101)}`, 'more than 100'],
    ['too much text', `${'a'.repeat(MAX_NOTE_LENGTH)}\n\n${LINE}`, 'longer than'],
  ])('is refused with %s', (_name, note, cause) => {
    expect(() => parseNote(note)).toThrow(typedError('malformed_note', cause));
  });

  it('prints back as it was read, or is a typed error, however it is damaged', () => {
    expectValueOrTypedError(damagedTexts([`text\n\n${LINE}`, `é\n\nmore\n\n${LINE}— b/c +/+/+/+/\n`]), {
      parse: parseNote,
      codes: ['malformed_note'],
      check: (note, text) => expect(formatNote(note)).toBe(text),
    });
  });
});
