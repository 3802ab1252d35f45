import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { formatStatement, splitSignature, type Claim } from '#anchor';
import { logger } from '#service';
import { ed25519Verifier, toBase64, type Ed25519Verifier } from '#tlog';
import { Database } from '../database/database.js';
import { Problem } from '../http/problem.js';
import { LogIdentity } from '../identity/log-identity.js';
import { LogKey } from '../identity/log-key.js';
import { sharedCall } from '../shared-call.js';
import { readCredentialsVersion, readRecorders, type Recorder } from './recorder.store.js';
import { MAX_FALSE_SIGNATURES, SignatureLane, SignatureQueue } from './signature-queue.js';
import { hashToken } from './token.js';

/** Past this age the credentials are read again in the background. */
const FRESH_MS = 1000;
/** Past this age they are not used, which bounds how long a revoked one works. */
const USABLE_MS = 3000;
/** A flood of unknown credentials costs the database one query in this time. */
const RELOAD_GAP_MS = 20;

interface Holder {
  readonly recorder: Recorder;
  verifier?: Ed25519Verifier;
}

/** Says which recorder a token or signature is from, out of a copy of the credentials that is kept fresh. */
@Injectable()
export class Authenticator {
  /** By a token's hash, or by a recorder's name and public key. */
  private holders = new Map<string, Holder>();
  private readonly signatures = new SignatureQueue();
  private version: string | undefined;
  private readAt = -Infinity;
  private reloadedAt = -Infinity;

  constructor(
    private readonly database: Database,
    private readonly identity: LogIdentity,
    private readonly key: LogKey,
  ) {}

  async byToken(token: string): Promise<Recorder> {
    const name = hashToken(token);
    const holder = this.cached(name) ?? (await this.reloaded(name));
    if (holder === undefined)
      throw new Problem('unauthorized', 'the token is unknown to this log, or was revoked');
    return holder.recorder;
  }

  /** The signatures of one batch share a `lane`. */
  async bySignature(
    claim: Claim,
    signed: string,
    lane: SignatureLane = new SignatureLane(),
  ): Promise<Recorder | Problem> {
    const { publicKey, signature } = splitSignature(signed);
    const name = `${claim.recorder} ${toBase64(publicKey)}`;
    const holder = this.cached(name) ?? (await this.reloaded(name));
    if (holder === undefined) {
      return unauthorized(`the key is not registered for recorder ${claim.recorder}, or was revoked`);
    }
    const verifier = (holder.verifier ??= ed25519Verifier(publicKey));
    const { origin } = this.identity;
    const verdict = await this.signatures.check(lane, () =>
      verifier.verifyAsync(formatStatement(origin, claim), signature),
    );
    if (verdict === 'true') return holder.recorder;
    if (verdict === 'unchecked') {
      return unauthorized(
        `the signature was not checked, because ${MAX_FALSE_SIGNATURES} others in its batch are false; send it without them`,
      );
    }
    return unauthorized(
      `the signature does not verify as a statement of this submission to the log ${origin}`,
    );
  }

  readonly reload = sharedCall(async (): Promise<void> => {
    const wait = this.reloadedAt + RELOAD_GAP_MS - performance.now();
    if (wait > 0) await sleep(wait);
    const startedAt = (this.reloadedAt = performance.now());
    const version = await readCredentialsVersion(this.database.control);
    if (version !== this.version) this.holders = await this.readHolders();
    this.version = version;
    this.readAt = startedAt;
  });

  private cached(name: string): Holder | undefined {
    const now = performance.now();
    if (now - this.readAt > USABLE_MS) return undefined;
    if (now - this.reloadedAt > FRESH_MS) {
      this.reloadedAt = now;
      // If it keeps failing, the copy ages and the requests themselves report it.
      this.reload().catch(() => undefined);
    }
    return this.holders.get(name);
  }

  /** The credential may have been added a moment ago, through another instance. */
  private async reloaded(name: string): Promise<Holder | undefined> {
    await this.reload();
    return this.holders.get(name);
  }

  private async readHolders(): Promise<Map<string, Holder>> {
    const holders = new Map<string, Holder>();
    for (const { recorder, credentials } of await readRecorders(this.database.control)) {
      for (const { id, material, mac, revokedAt } of credentials) {
        if (revokedAt !== null) continue;
        if (this.key.credentialMac(recorder, material).equals(mac)) {
          holders.set(recorder.kind === 'token' ? material : `${recorder.name} ${material}`, { recorder });
        } else {
          logger.error(
            { recorder: recorder.name, credential: id },
            'ignoring a credential that this log did not issue',
          );
        }
      }
    }
    return holders;
  }
}

function unauthorized(detail: string): Problem {
  return new Problem('unauthorized', detail, { member: 'signature' });
}
