import { ed25519Signer, sha256, toBase64 } from '#tlog';
import { describe, expect, it } from 'vitest';
import { typedError } from '../../../test/support/typed-error.ts';
import { recorderVerifier, signStatement, verifyStatement } from './statement.js';

const key = ed25519Signer(sha256('recorder'));
const claim = { recorder: 'ci', run: 'r', root: 'a'.repeat(64), manifest: 'b'.repeat(64) };
const signed = { ...claim, signature: signStatement('log.example', claim, key) };

describe("a recorder's signature", () => {
  it("is its public key, then its signature of the log's origin and the claim", () => {
    const statement = `holdfast/statement/v1\nlog log.example\nrecorder ci\nrun r\nroot ${claim.root}\nmanifest ${claim.manifest}\n`;
    expect(signed.signature).toBe(
      Buffer.concat([key.publicKey, key.sign(Buffer.from(statement))]).toString('base64'),
    );
  });

  it('gives its key, whatever the log added to the entry', () => {
    expect(verifyStatement('log.example', { ...signed, time: 5, previous: 1 })).toBe(toBase64(key.publicKey));
    expect(verifyStatement('log.example', claim)).toBeUndefined();
  });

  it('has its key prepared once', () => {
    expect(recorderVerifier(key.publicKey.slice())).toBe(recorderVerifier(key.publicKey));
    expect(recorderVerifier(ed25519Signer(sha256('other')).publicKey)).not.toBe(
      recorderVerifier(key.publicKey),
    );
  });

  it('cannot be replayed into another log', () => {
    expect(() => verifyStatement('other.example', signed)).toThrow(typedError('bad_recorder_signature'));
  });

  it.each([
    { recorder: 'cd' },
    { run: undefined },
    { events: 0 },
    { root: claim.manifest },
    { manifest: undefined },
    { signature: signed.signature.slice(4) },
    { signature: 'A'.repeat(128) },
  ])('fails with the change %o', (change) => {
    expect(() => verifyStatement('log.example', { ...signed, ...change })).toThrow(
      typedError('bad_recorder_signature'),
    );
  });
});
