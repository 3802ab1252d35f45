import type { Entry } from '#anchor';
import type { FilledTile, Growth, TreeHead } from '#tlog';
import { asciiArray, bytesArray, decodedArray, int4Array, int8Array } from '../storage/binary-array.js';
import type { Queries } from '../storage/connections.js';
import type { Submission } from './batch.js';
import { selectEntries, type StoredEntry } from './entry.store.js';
import { SERVER } from './tree.store.js';

/** What a row of `entries` is made of. */
export interface EntryRow {
  readonly entry: Entry;
  readonly submission: Pick<Submission, 'rootKey' | 'manifestKey'> & {
    readonly recorder: { readonly id: number };
  };
}

interface Append {
  readonly from: TreeHead;
  readonly growth: Growth;
  readonly time: number;
  readonly mac: Buffer;
  readonly entries: readonly EntryRow[];
  /** The batch was built without a look-up, so the database must confirm what it assumes of each run. */
  readonly isGuess: boolean;
  /** Where `from` was read. After a failover the same head may be one that the database went back to. */
  readonly server?: string;
}

export const UNIQUE_VIOLATION = '23505';
/** The head's one check, that a restore does not hold it. */
const CHECK_VIOLATION = '23514';

/** Ends a statement whose `moved` takes the head from size $1 to $3. $8 to $20 are `columnsOf`, and `time` is SQL. */
export const insertsAfterMove = (time: string): string => `new_entries AS (
    INSERT INTO entries (idx, time, previous, events, recorder, root_key, manifest_key, run, root, manifest, signature)
    SELECT generate_series($1::bigint, $3::bigint - 1), ${time}, unnest($8::bigint[]), unnest($9::bigint[]),
           unnest($10::integer[]), unnest($11::integer[]), unnest($12::integer[]), unnest($13::text[]),
           unnest($14::bytea[]), unnest($15::bytea[]), unnest($16::bytea[])
    FROM moved
  ), new_tiles AS (
    INSERT INTO tiles (level, idx, hash, hashes)
    SELECT unnest($17::integer[]), unnest($18::bigint[]), unnest($19::bytea[]), unnest($20::bytea[]) FROM moved
  )
  SELECT size FROM moved`;

// Each finds at most one entry of `claim`'s run. BETWEEN where = would do: the ORDER BY then stays, and only the
// intended index can give it.
const SEAL = 'FROM entries WHERE run = claim.run AND recorder = claim.recorder AND events IS NULL LIMIT 1';
const LATEST_MARK = `FROM entries
  WHERE run = claim.run AND recorder BETWEEN claim.recorder AND claim.recorder AND events IS NOT NULL
  ORDER BY recorder DESC, idx DESC LIMIT 1`;

// The unique indexes refuse a slot that is taken. This finds the other faults: a `previous` that is not the run's
// latest mark, and a mark after the seal. Only a run's first entry in the batch can have them.
const WRONG_GUESS = `
  SELECT FROM unnest($8::bigint[], $9::bigint[], $10::integer[], $13::text[]) AS claim(previous, events, recorder, run)
  WHERE run IS NOT NULL AND coalesce(previous, -1) < $1
    AND (previous IS DISTINCT FROM (SELECT idx ${LATEST_MARK}) OR events IS NOT NULL AND (SELECT true ${SEAL}))`;

// One statement, and so one round trip and one transaction: no row is inserted unless the head moves.
const APPEND = `
  WITH moved AS (
    UPDATE head SET size = $3, tree_hash = $4, time = $5, mac = $6
    WHERE only_row AND size = $1 AND tree_hash = $2 AND coalesce($21 = ${SERVER}, true)
      AND NOT ($7 AND EXISTS (${WRONG_GUESS}))
    RETURNING size
  ), ${insertsAfterMove('$5')}`;

/** False, with nothing written, if the head had moved or is held, a slot was taken, or a guess was wrong. */
export async function append(queries: Queries, change: Append): Promise<boolean> {
  const { from, growth, entries } = change;
  const values = [
    from.size,
    Buffer.from(from.hash),
    growth.edge.size,
    Buffer.from(growth.edge.hash),
    change.time,
    change.mac,
    change.isGuess,
    ...columnsOf(entries, growth.filled),
    change.server ?? null,
  ];
  try {
    return (await queries.query(APPEND, values)).length === 1;
  } catch (error) {
    const { code, table } = error as { code?: string; table?: string };
    if (code === UNIQUE_VIOLATION || (code === CHECK_VIOLATION && table === 'head')) return false;
    throw error;
  }
}

/** Nine arrays for the entries, and four for the tiles, in the order of `insertsAfterMove`. */
export function columnsOf(entries: readonly EntryRow[], filled: readonly FilledTile[]): Buffer[] {
  return [
    int8Array(entries.map(({ entry }) => entry.previous)),
    int8Array(entries.map(({ entry }) => entry.events)),
    int4Array(entries.map(({ submission }) => submission.recorder.id)),
    int4Array(entries.map(({ submission }) => submission.rootKey)),
    int4Array(entries.map(({ submission }) => submission.manifestKey)),
    asciiArray(entries.map(({ entry }) => entry.run)),
    decodedArray(
      entries.map(({ entry }) => entry.root),
      'hex',
    ),
    decodedArray(
      entries.map(({ entry }) => entry.manifest),
      'hex',
    ),
    decodedArray(
      entries.map(({ entry }) => entry.signature),
      'base64',
    ),
    int4Array(filled.map(({ level }) => level)),
    int8Array(filled.map(({ index }) => index)),
    bytesArray(filled.map(({ tile }) => tile.hash)),
    bytesArray(filled.map(({ tile }) => tile.bytes())),
  ];
}

const RELATED = `
  unnest($1::integer[], $2::text[], $3::bigint[], $4::bytea[], $5::bytea[]) AS claim(recorder, run, events, root, manifest)
  CROSS JOIN LATERAL (
    (SELECT * ${SEAL})
    UNION ALL
    (SELECT * FROM entries
     WHERE run = claim.run AND recorder = claim.recorder AND events BETWEEN claim.events AND claim.events
     ORDER BY events LIMIT 1)
    UNION ALL
    (SELECT * ${LATEST_MARK})
    UNION ALL
    (SELECT * FROM entries
     WHERE run IS NULL AND root = claim.root AND recorder = claim.recorder
       AND coalesce(manifest, '') = coalesce(claim.manifest, '') LIMIT 1)
  ) e`;

/** The entries in these submissions' slots, and the seal and the latest mark of each of their runs. */
export function readRelated(queries: Queries, submissions: readonly Submission[]): Promise<StoredEntry[]> {
  const unnamed = submissions.map(({ claim }) => (claim.run === undefined ? claim : undefined));
  return selectEntries(queries, RELATED, [
    int4Array(submissions.map(({ recorder }) => recorder.id)),
    asciiArray(submissions.map(({ claim }) => claim.run)),
    int8Array(submissions.map(({ claim }) => claim.events)),
    decodedArray(
      unnamed.map((claim) => claim?.root),
      'hex',
    ),
    decodedArray(
      unnamed.map((claim) => claim?.manifest),
      'hex',
    ),
  ]);
}
