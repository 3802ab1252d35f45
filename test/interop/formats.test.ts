import { describe, expect, it } from 'vitest';
import { formatEntry } from '#anchor';
import {
  formatCheckpoint,
  formatVerifierKey,
  generateSignerKey,
  KeyType,
  parseSignerKey,
  parseTrustFile,
  toBase64,
  verifyCheckpoint,
} from '#tlog';
import { MemoryLog, witnessKey } from '../support/memory-log.ts';
import { typedError } from '../support/typed-error.ts';
import { peer } from './programs.js';

const quantum = parseSignerKey(generateSignerKey('quantum.example', KeyType.mlDsa44Cosignature));
const log = new MemoryLog({ witnesses: [witnessKey('classic.example'), quantum] });
for (let i = 0; i < 13; i++) log.append({ recorder: 'ci', run: `run/${i}`, root: 'ab'.repeat(32) });
const keys = { log: log.vkey, witnesses: log.witnesses.map(formatVerifierKey) };
const cosigned = { 'classic.example': log.time / 1000, 'quantum.example': log.time / 1000 };

describe('sumdb and transparency-dev/formats', () => {
  it.each([0, 13])('open a checkpoint of size %d with both types of cosignature', async (size) => {
    const opened = await peer('open-checkpoint', { ...keys, text: log.checkpoint({ size }) });
    expect(opened).toEqual({ origin: log.origin, size, hash: toBase64(log.head(size).hash), cosigned });
  });

  it.each([0, 7, 12])('verify the receipt of entry %d, and print it back byte for byte', async (index) => {
    const text = log.receiptText(index);
    const entry = formatEntry(log.entry(index));
    expect(await peer('open-receipt', { ...keys, text })).toEqual({
      index,
      entry,
      cosigned,
      reprinted: text,
    });
  });

  it('refuse a moved receipt, and a cosignature of another tree', async () => {
    const moved = log.receiptText(6).replace('index 6', 'index 7');
    await expect(peer('open-receipt', { ...keys, text: moved })).rejects.toThrow(
      'invalid transparency proof',
    );
    for (const line of [5, 6]) {
      const text = log
        .checkpoint()
        .split('\n')
        .with(line, log.checkpoint({ size: 12 }).split('\n')[line])
        .join('\n');
      await expect(peer('open-checkpoint', { ...keys, text })).rejects.toThrow('invalid signature');
    }
  });

  it('sign what Holdfast opens, with keys that Holdfast reads', async () => {
    const head = { origin: 'go.example/log', size: 2 ** 40, hash: log.head().hash };
    const signed = await peer('sign', { origin: head.origin, text: formatCheckpoint(head) });
    const trust = parseTrustFile(
      `log ${signed.log}\nwitness a ${signed.ed25519}\nwitness b ${signed.mlDsa}\ngroup both all a b\nquorum both\n`,
    );
    const checkpoint = verifyCheckpoint(signed.note, trust);
    expect(checkpoint).toMatchObject(head);
    expect(Math.abs(checkpoint.witnessedAt - Date.now() / 1000)).toBeLessThan(60);
    expect(formatVerifierKey(parseSignerKey(signed.mlDsaSecret))).toBe(signed.mlDsa);
    expect(() => verifyCheckpoint(signed.note.replace('776\n', '777\n'), trust)).toThrow(
      typedError('bad_signature'),
    );
  });
});
