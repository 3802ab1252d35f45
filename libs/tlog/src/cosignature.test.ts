import { ml_dsa44 } from '@noble/post-quantum/ml-dsa.js';
import { describe, expect, it } from 'vitest';
import { witnessKey } from '../../../test/support/memory-log.ts';
import { typedError } from '../../../test/support/typed-error.ts';
import { cosign, verifyCosignature } from './cosignature.js';
import { formatVerifierKey, generateSignerKey, KeyType, parseSignerKey, parseVerifierKey } from './keys.js';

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

describe('an ML-DSA-44 cosignature', () => {
  const signer = parseSignerKey(generateSignerKey('wé', KeyType.mlDsa44Cosignature));
  const verifier = parseVerifierKey(formatVerifierKey(signer));
  const large = { ...checkpoint, size: 2 ** 32 + 7 };
  const { signature } = cosign(large, signer, 258);

  it('is the time and a signature over the subtree from 0 to the size', () => {
    const fields = [
      Buffer.from('subtree/v1\n\0\x03wé'),
      Buffer.from('0000000000000102', 'hex'),
      Buffer.from('\x0blog.example'),
      Buffer.from('00000000000000000000000100000007', 'hex'),
      large.hash,
    ];
    expect(signature).toHaveLength(8 + 2420);
    expect(ml_dsa44.verify(signature.slice(8), Buffer.concat(fields), verifier.publicKey)).toBe(true);
    expect(verifyCosignature(large, verifier, signature)).toBe(258);
  });

  it('says nothing of extension lines', () => {
    expect(verifyCosignature({ ...large, extensions: ['more'] }, verifier, signature)).toBe(258);
  });

  it('fails for another time, tree, origin, name, byte or length', () => {
    const verdicts = [
      ...[7, 8, 1000, 2427].map((at) =>
        verifyCosignature(large, verifier, signature.with(at, signature[at] ^ 0x80)),
      ),
      ...[{ size: 7 }, { hash: large.hash.with(0, 1) }, { origin: 'other' }, { origin: 'o'.repeat(256) }].map(
        (change) => verifyCosignature({ ...large, ...change }, verifier, signature),
      ),
      verifyCosignature(large, { ...verifier, name: 'other' }, signature),
      ...[0, 8, 72, 2427, 2429].map((length) =>
        verifyCosignature(
          large,
          verifier,
          Uint8Array.from({ length }, (_, i) => signature[i]),
        ),
      ),
      verifyCosignature(large, verifier, new Uint8Array(2428).fill(0xff, 8)),
    ];
    expect(new Set(verdicts)).toEqual(new Set([undefined]));
  });

  it('takes an origin of up to 255 bytes', () => {
    const longest = { ...checkpoint, origin: `${'é'.repeat(127)}a` };
    expect(verifyCosignature(longest, verifier, cosign(longest, signer, 1).signature)).toBe(1);
    expect(() => cosign({ ...checkpoint, origin: 'é'.repeat(128) }, signer, 1)).toThrow(
      typedError('out_of_range'),
    );
  });

  it('has no key of another length', () => {
    const short = formatVerifierKey({ ...verifier, publicKey: verifier.publicKey.slice(1) });
    expect(() => parseVerifierKey(short)).toThrow(typedError('malformed_key', 'not a sound public key'));
  });
});
