import { randomBytes } from 'node:crypto';
import {
  formatTrustFile,
  NO_QUORUM,
  parseVerifierKey,
  TlogError,
  TreeEdge,
  verifyCheckpoint,
  type TreeHead,
  type TrustFile,
  type VerifierKey,
} from '#tlog';
import type { Queries } from '../storage/connections.js';
import type { LogKeys } from './keys.js';

/** What is public about the log that a database holds. */
export class LogIdentity {
  readonly key: VerifierKey;
  readonly origin: string;
  /** Accepts this log's signature alone. */
  readonly ownTrust: TrustFile;

  constructor(
    readonly verifierKey: string,
    readonly lookupSalt: string,
  ) {
    this.key = parseVerifierKey(verifierKey);
    this.origin = this.key.name;
    this.ownTrust = { logs: [{ key: this.key }], witnesses: [], groups: [], quorum: NO_QUORUM };
  }

  /** The tree of a note that this log signed. Any other note is evidence of nothing. */
  ownCheckpoint(note: string | undefined): TreeHead | undefined {
    try {
      return verifyCheckpoint(note ?? '', this.ownTrust);
    } catch (error) {
      if (!(error instanceof TlogError)) throw error;
      return undefined;
    }
  }

  /** A trust file for this log at `url`, with the witnesses and the quorum of `witnesses`. */
  trustFile(url: string, witnesses: TrustFile = this.ownTrust): string {
    return formatTrustFile({ ...witnesses, logs: [{ key: this.key, url }] });
  }
}

export async function readIdentity(queries: Queries): Promise<LogIdentity | undefined> {
  const [row] = await queries.query<{ verifier_key: string; lookup_salt: string }>(
    'SELECT verifier_key, lookup_salt FROM log WHERE only_row',
  );
  return row && new LogIdentity(row.verifier_key, row.lookup_salt);
}

/** Starts an empty log. False if the database already holds one. */
export async function insertLog(transaction: Queries, { signer, macKey }: LogKeys): Promise<boolean> {
  const inserted = await transaction.query(
    'INSERT INTO log (verifier_key, lookup_salt) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING true',
    [signer.verifierKey, randomBytes(16).toString('base64url')],
  );
  if (inserted.length === 0) return false;
  const empty = TreeEdge.EMPTY;
  await transaction.query('INSERT INTO head (size, time, tree_hash, mac) VALUES (0, 0, $1, $2)', [
    Buffer.from(empty.hash),
    macKey.headMac(empty, 0),
  ]);
  await transaction.query('INSERT INTO latest_checkpoint (size, note) VALUES (0, $1)', [
    await signer.sign(empty),
  ]);
  return true;
}
