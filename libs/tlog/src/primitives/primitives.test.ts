import { createHash } from 'node:crypto';
import { Point } from '@noble/ed25519';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { damagedTexts, SEED } from '../../../../test/support/fuzz.ts';
import { isSoundPublicKey } from './ed25519-point.js';
import { primitives as native } from './native.js';
import { primitives as portable } from './portable.js';

const P = 2n ** 255n - 19n;
const L = 2n ** 252n + 27742317777372353535851937790883648493n;

const hex = (text) => new Uint8Array(Buffer.from(text, 'hex'));
const littleEndian = (number) => hex(number.toString(16).padStart(64, '0')).toReversed();
const numberOf = (bytes) => BigInt(`0x${Buffer.from(bytes.toReversed()).toString('hex')}`);
const message = Uint8Array.of(1, 2, 3);

/** A point of order 8: what is left of a point on the curve once its prime-order part is multiplied away. */
function findTorsion() {
  for (let y = 2n; ; y++) {
    if (!isSoundPublicKey(littleEndian(y))) continue;
    const point = Point.fromBytes(littleEndian(y));
    const torsion = point.multiply(L - 1n).add(point);
    if (!torsion.double().double().equals(Point.ZERO)) return torsion;
  }
}

const torsion = findTorsion();
const SMALL_ORDER = [Point.ZERO, ...[1n, 2n, 3n, 4n, 5n, 6n, 7n].map((n) => torsion.multiply(n))];

/** RFC 8032 §5.1.6, with the signer free to choose how its key and R are written. */
function signAs(secret, publicKey, nonce, encodedR) {
  const k = numberOf(createHash('sha512').update(encodedR).update(publicKey).update(message).digest()) % L;
  return Uint8Array.of(...encodedR, ...littleEndian((nonce + k * secret) % L));
}

describe.each(Object.entries({ native, portable }))('the %s primitives', (_name, primitives) => {
  async function verdict(publicKey, signature) {
    const verifier = primitives.ed25519Verifier(publicKey);
    const verified = verifier.verify(message, signature);
    expect(await verifier.verifyAsync(message, signature)).toBe(verified);
    return verified;
  }

  const signer = primitives.ed25519Signer(
    hex('9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60'),
  );
  const signature = signer.sign(message);

  it('sign as test 1 of RFC 8032', () => {
    expect(signer.publicKey).toEqual(hex('d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a'));
    expect(signer.sign(Uint8Array.of())).toEqual(
      hex(
        'e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e065224901555fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b',
      ),
    );
  });

  it('refuse a signature that is changed or of another length', async () => {
    expect(await verdict(signer.publicKey, signature)).toBe(true);
    const changed = [0, 1, 2, 31, 32, 63].map((i) => signature.with(i, signature[i] ^ 1));
    for (const wrong of [...changed, signature.slice(1), Uint8Array.of(...signature, 0), Uint8Array.of()]) {
      expect(await verdict(signer.publicKey, wrong)).toBe(false);
    }
  });

  it('refuse S + L, the second spelling of a signature', async () => {
    const malleated = Uint8Array.of(
      ...signature.slice(0, 32),
      ...littleEndian(numberOf(signature.slice(32)) + L),
    );
    expect(await verdict(signer.publicKey, malleated)).toBe(false);
  });

  it('refuse an R that is not canonical', async () => {
    const publicKey = Point.BASE.multiply(7n).toBytes();
    expect(await verdict(publicKey, signAs(7n, publicKey, 5n, Point.BASE.multiply(5n).toBytes()))).toBe(true);
    for (const zero of [P + 1n, 2n ** 255n + 1n]) {
      expect(await verdict(publicKey, signAs(7n, publicKey, 0n, littleEndian(zero)))).toBe(false);
    }
  });

  it('verify nothing under a key of small order, for which anyone can sign', async () => {
    for (const key of SMALL_ORDER) {
      for (const r of SMALL_ORDER) {
        expect(await verdict(key.toBytes(), Uint8Array.of(...r.toBytes(), ...littleEndian(0n)))).toBe(false);
      }
    }
  });

  it('verify nothing under a key that is not canonical, off the curve or of another length', async () => {
    const aboveP = Array.from({ length: 19 }, (_, i) => littleEndian(P + BigInt(i)));
    const forAnyMessage = Uint8Array.of(...Point.BASE.toBytes(), ...littleEndian(1n));
    for (const key of [
      ...aboveP,
      littleEndian(2n ** 255n + 1n),
      littleEndian(2n),
      signer.publicKey.slice(1),
    ]) {
      expect(isSoundPublicKey(key)).toBe(false);
      expect(await verdict(key, forAnyMessage)).toBe(false);
    }
  });

  it.each(['QQ', 'QQ=', 'QR==', 'QQ==\n', ' QQ==', 'Q Q==', 'QQ==QQ==', '-_-_', '====', 'QUFé'])(
    'refuse the base64 %j',
    (text) => expect(primitives.fromBase64(text)).toBeUndefined(),
  );
});

describe('native and portable', () => {
  const expectAgreement = (inputs, compute, numRuns) =>
    fc.assert(
      fc.property(inputs, (input) => {
        expect(compute(native, input)).toEqual(compute(portable, input));
      }),
      { seed: SEED, numRuns },
    );

  it('hash alike', () => {
    const inputs = fc.oneof(fc.uint8Array({ maxLength: 200, size: 'max' }), damagedTexts(['é—😀']));
    expectAgreement(inputs, ({ sha256 }, data) => sha256(data), 500);
    expectAgreement(inputs, ({ sha256Hex }, data) => sha256Hex(data), 100);
  });

  it('write and read base64 alike', () => {
    expectAgreement(fc.uint8Array(), ({ toBase64 }, bytes) => toBase64(bytes.subarray(1)), 200);
    expectAgreement(
      damagedTexts(['', 'QQ==', 'QUE=', '+/+/QUFB']),
      ({ fromBase64 }, text) => fromBase64(text),
      2000,
    );
  });

  it('sign alike', () => {
    const seeds = fc.uint8Array({ minLength: 32, maxLength: 32 });
    expectAgreement(seeds, ({ ed25519Signer }, seed) => ed25519Signer(seed).sign(seed), 20);
  });

  it('never differ by native accepting more, even where key or R has a small-order part', () => {
    let accepted = 0;
    for (const keyPart of SMALL_ORDER) {
      const publicKey = Point.BASE.multiply(7n).add(keyPart).toBytes();
      const signatures = SMALL_ORDER.flatMap((part) => [
        signAs(7n, publicKey, 5n, Point.BASE.multiply(5n).add(part).toBytes()),
        signAs(7n, publicKey, 0n, part.toBytes()),
      ]);
      for (const signature of signatures) {
        if (!native.ed25519Verifier(publicKey).verify(message, signature)) continue;
        accepted++;
        expect(portable.ed25519Verifier(publicKey).verify(message, signature)).toBe(true);
      }
    }
    expect(accepted).toBeGreaterThan(2);
  });
});
