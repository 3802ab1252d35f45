import { describe, expect, it } from 'vitest';
import { witnessKey } from '../../../test/support/memory-log.ts';
import { cosign, verifyCosignature } from './cosignature.js';

const key = witnessKey('witness.example');
const checkpoint = { origin: 'log.example', size: 7, hash: new Uint8Array(32) };

/** The bytes that tlog-cosignature prescribes. */
function timestampedSignature(time) {
  const message = `cosignature/v1\ntime ${time}\nlog.example\n7\n${'A'.repeat(43)}=\n`;
  const timestamp = Buffer.from(time.toString(16).padStart(16, '0'), 'hex');
  return Uint8Array.of(...timestamp, ...key.sign(Buffer.from(message)));
}

describe('an Ed25519 cosignature', () => {
  it.each([0, 1_679_315_147, 2 ** 32 + 1])(
    'is the time %d and a signature over time and checkpoint',
    (time) => {
      const signature = timestampedSignature(time);
      expect(cosign(checkpoint, key, time)).toEqual({ name: key.name, id: key.id, signature });
      expect(verifyCosignature(checkpoint, key, Uint8Array.of(9, ...signature).subarray(1))).toBe(time);
    },
  );

  it('fails for another time, checkpoint, key or length', () => {
    const signature = timestampedSignature(5);
    const verdicts = [
      verifyCosignature(checkpoint, key, signature.with(7, 4)),
      verifyCosignature({ ...checkpoint, size: 8 }, key, signature),
      verifyCosignature({ ...checkpoint, extensions: ['more'] }, key, signature),
      verifyCosignature(checkpoint, witnessKey(key.name), signature),
      ...[0, 7, 8, 71].map((length) => verifyCosignature(checkpoint, key, signature.slice(0, length))),
    ];
    expect(new Set(verdicts)).toEqual(new Set([undefined]));
  });

  it('is not dated past 2^63 − 1', () => {
    expect(verifyCosignature(checkpoint, key, timestampedSignature(2n ** 63n))).toBeUndefined();
  });
});
