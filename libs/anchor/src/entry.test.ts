import { describe, expect, it } from 'vitest';
import { damagedTexts, expectValueOrTypedError } from '../../../test/support/fuzz.ts';
import { typedError } from '../../../test/support/typed-error.ts';
import { formatEntry, isMark, parseEntry } from './entry.js';

const [root, manifest, signature] = ['ab'.repeat(32), 'cd'.repeat(32), '+/9z'.repeat(32)];

const BARE = `holdfast/entry/v1\ntime 0\nrecorder a\nroot ${root}\n`;
const MARK = `holdfast/entry/v1\ntime 5\nprevious 0\nrecorder ci-prod\nrun deploy/4711\nevents 0\nroot ${root}\n`;
const SEAL = `holdfast/entry/v1
time 1798214400123
previous 17
recorder ci-prod
run deploy/4711
root ${root}
manifest ${manifest}
signature ${signature}
`;

describe('an entry', () => {
  const run = { recorder: 'ci-prod', run: 'deploy/4711', root };

  it.each([
    ['a bare root', BARE, { time: 0, recorder: 'a', root }],
    ['a mark whose numbers are 0', MARK, { time: 5, previous: 0, events: 0, ...run }],
    ['a signed seal', SEAL, { time: 1798214400123, previous: 17, ...run, manifest, signature }],
  ])('has one spelling for %s', (_name, text, entry) => {
    expect(formatEntry(entry)).toBe(text);
    expect(parseEntry(text)).toStrictEqual(entry);
    expect(parseEntry(Buffer.from(text))).toStrictEqual(entry);
    expect(isMark(entry)).toBe(text === MARK);
  });

  it('may have every line at its longest', () => {
    const most = Number.MAX_SAFE_INTEGER;
    const names = { recorder: 'a'.repeat(63), run: 'A._:/@=-'.repeat(25) };
    const entry = { time: most, previous: most, ...names, root, manifest, signature };
    expect(parseEntry(formatEntry(entry))).toEqual(entry);
  });

  it.each([
    ['another version', SEAL.replace('v1', 'v2'), 'first line'],
    ['a byte order mark', `\uFEFF${SEAL}`, 'first line'],
    ['CRLF', SEAL.replaceAll('\n', '\r\n'), 'first line'],
    ['no last line end', SEAL.trim(), 'line end'],
    ['an empty last line', `${SEAL}\n`, 'line 9'],
    ['an unknown line', `${BARE}note x\n`, 'line 5'],
    ['a line twice', `${BARE}root ${root}\n`, 'line 5'],
    ['lines out of order', BARE.replace('time 0\nrecorder a', 'recorder a\ntime 0'), 'should be its time'],
    ['a leading zero', SEAL.replace('previous 17', 'previous 017'), 'its previous'],
    ['a number past 2^53 − 1', MARK.replace('events 0', `events ${2 ** 53}`), 'its events'],
    ['two spaces', SEAL.replace('time ', 'time  '), 'its time'],
    ['a recorder in capitals', SEAL.replace('ci-prod', 'CI'), 'its recorder'],
    ['a recorder too long', SEAL.replace('ci-prod', 'a'.repeat(64)), 'its recorder'],
    ['a run that is not ASCII', SEAL.replace('deploy', 'dеploy'), 'its run'],
    ['a run too long', SEAL.replace('deploy/4711', 'a'.repeat(201)), 'its run'],
    ['a root in capitals', SEAL.replace(root, root.toUpperCase()), 'its root'],
    ['a short signature', SEAL.replace('+/9z', ''), 'its signature'],
    ['a signature in base64url', SEAL.replace('+/9z', '-_9z'), 'its signature'],
    ['events without a run', BARE.replace('root', 'events 0\nroot'), 'need a run'],
    ['previous without a run', BARE.replace('recorder', 'previous 0\nrecorder'), 'need a run'],
    ['a manifest on a mark', `${MARK}manifest ${manifest}\n`, 'cannot have a manifest'],
    ['a great length', SEAL.repeat(10), 'longer than'],
  ])('is refused with %s', (_name, text, cause) => {
    expect(() => parseEntry(text)).toThrow(typedError('malformed_entry', cause));
    expect(() => parseEntry(Buffer.from(text))).toThrow(typedError('malformed_entry', cause));
  });

  it('prints back as it was read, or is a typed error, however it is damaged', () => {
    expectValueOrTypedError(damagedTexts([BARE, MARK, SEAL]), {
      parse: (text) => parseEntry(Buffer.from(text)),
      codes: ['malformed_entry'],
      check: (entry, text) => expect(formatEntry(entry)).toBe(text),
    });
  });
});
