import { randomBytes } from 'node:crypto';
import { TreeEdge } from '#tlog';
import type { Queries } from '../database/database.js';
import { LogIdentity } from './log-identity.js';
import type { LogKey } from './log-key.js';

export async function readIdentity(queries: Queries): Promise<LogIdentity | undefined> {
  const [row] = await queries.query<{ verifier_key: string; lookup_salt: string }>(
    'SELECT verifier_key, lookup_salt FROM log WHERE only_row',
  );
  return row && new LogIdentity(row.verifier_key, row.lookup_salt);
}

/** Starts an empty log. False if the database already holds one. */
export async function insertLog(transaction: Queries, key: LogKey): Promise<boolean> {
  const inserted = await transaction.query(
    'INSERT INTO log (verifier_key, lookup_salt) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING true',
    [key.verifierKey, randomBytes(16).toString('base64url')],
  );
  if (inserted.length === 0) return false;
  const empty = TreeEdge.EMPTY;
  await transaction.query('INSERT INTO head (size, time, tree_hash, mac) VALUES (0, 0, $1, $2)', [
    Buffer.from(empty.hash),
    key.headMac(empty, 0),
  ]);
  await transaction.query('INSERT INTO latest_checkpoint (size, note) VALUES (0, $1)', [
    key.signCheckpoint(empty),
  ]);
  return true;
}
