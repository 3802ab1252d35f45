import { ed25519Signer, MAX_PROOF_FILE_LENGTH, sha256, toBase64 } from '#tlog';
import { describe, expect, it } from 'vitest';
import { damagedTexts, expectValueOrTypedError } from '../../../test/support/fuzz.ts';
import { fixedKey, MemoryLog } from '../../../test/support/memory-log.ts';
import { typedError } from '../../../test/support/typed-error.ts';
import { formatReceipt, parseReceipt, verifyReceipt } from './receipt.js';
import { signStatement } from './statement.js';

const log = new MemoryLog({ key: fixedKey('log.example') });
const recorderKey = ed25519Signer(sha256('recorder'));
const claim = (run) => ({ recorder: 'ci', run, root: 'a'.repeat(64) });
const signature = signStatement(log.origin, claim('signed'), recorderKey);

log.append(claim('one'));
log.append(claim('two'));
const SIGNED = log.append({ ...claim('signed'), signature });
const MISSIGNED = log.append({ ...claim('other'), signature });

const trust = log.trust();
const text = log.receiptText(1);
const verify = (receipt) => verifyReceipt(parseReceipt(receipt), trust);

describe('a receipt', () => {
  it('is a tlog-proof whose extra line holds the entry', () => {
    const proof = log.inclusion(1).map((hash) => `${toBase64(hash)}\n`);
    const head = `c2sp.org/tlog-proof@v1\nextra ${toBase64(log.leaves[1])}\nindex 1\n`;
    expect(text).toBe(`${head}${proof.join('')}\n${log.checkpoint()}`);
    expect(verify(text)).toMatchObject({ index: 1, entry: claim('two'), checkpoint: log.head() });
  });

  it('has no hashes in a log of one entry', () => {
    expect(verify(log.receiptText(0, { size: 1 })).entry.run).toBe('one');
  });

  it.each([
    ['CRLF and a byte order mark', `\uFEFF${text.replaceAll('\n', '\r\n')}`],
    ['line ends converted twice', text.replaceAll('\n', '\r\r\n')],
    ['CR alone', text.replaceAll('\n', '\r')],
    ['spaces at the ends of lines', text.replaceAll('\n', ' \t\n')],
    ['no last line end', text.trim()],
    ['empty lines around it', `\n\n${text}\n\n`],
  ])('survives %s', (_name, saved) => {
    expect(formatReceipt(parseReceipt(saved))).toBe(text);
  });

  it.each([
    ['another entry', { entry: log.entry(0) }],
    ['another time', { entry: { ...log.entry(1), time: 0 } }],
    ['another index', { index: 0 }],
    ['an index past the tree', { index: 4 }],
    ["another of the log's checkpoints", { checkpoint: log.checkpoint({ size: 3 }) }],
  ])('proves nothing with %s', (_name, change) => {
    expect(() => verify(formatReceipt({ ...log.receipt(1), ...change }))).toThrow(
      typedError('bad_inclusion_proof'),
    );
  });

  it('proves nothing under a trust file with another key', () => {
    const namesake = new MemoryLog({ origin: log.origin });
    expect(() => verifyReceipt(log.receipt(1), namesake.trust())).toThrow(typedError('bad_signature'));
  });

  it("gives the recorder's key, and fails if the log took a false signature", () => {
    expect(verify(text)).not.toHaveProperty('recorderKey');
    expect(verify(log.receiptText(SIGNED)).recorderKey).toBe(toBase64(recorderKey.publicKey));
    expect(() => verify(log.receiptText(MISSIGNED))).toThrow(typedError('bad_recorder_signature'));
  });

  it.each([
    ['no extra line', text.replace(/extra .*\n/, ''), 'malformed_receipt', 'no extra line'],
    [
      'an extra line that is no entry',
      text.replace(/extra .*/, 'extra AAAA'),
      'malformed_entry',
      'first line',
    ],
    ['UTF-16', Buffer.from(`\uFEFF${text}`, 'utf16le').toString(), 'malformed_proof', 'UTF-8'],
    ['too much text', text + '\n'.repeat(MAX_PROOF_FILE_LENGTH), 'malformed_receipt', 'at most'],
  ])('is refused with %s', (_name, receipt, code, cause) => {
    expect(() => parseReceipt(receipt)).toThrow(typedError(code, cause));
  });

  it('proves the same entry, or is a typed error, however it is damaged', () => {
    const { checkpoint: _checkpoint, ...proved } = verify(text);
    const malformed = ['receipt', 'proof', 'entry', 'note', 'checkpoint'].map((part) => `malformed_${part}`);
    expectValueOrTypedError(damagedTexts([text]), {
      parse: verify,
      codes: [...malformed, 'unknown_log', 'bad_signature', 'bad_inclusion_proof'],
      check: (value) => expect(value).toMatchObject({ ...proved, checkpoint: log.head() }),
    });
  });
});
