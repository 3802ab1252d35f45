import type { Queries } from '../database/database.js';

/**
 * The texts of a range of entries, printed by the database as one value: a row an entry costs this process several
 * times as much. Like all that the database says, they are believed only once their hashes are found in the tree.
 */
export async function readEntryTexts(queries: Queries, start: number, end: number): Promise<string[]> {
  const [row] = await queries.query<{ texts: string | null }>(
    `SELECT array_to_string(ARRAY(
       SELECT concat(
         E'holdfast/entry/v1\\ntime ', e.time, E'\\nprevious ' || e.previous,
         E'\\nrecorder ', (SELECT name FROM recorders WHERE id = e.recorder),
         E'\\nrun ' || e.run, E'\\nevents ' || e.events, E'\\nroot ', encode(e.root, 'hex'),
         E'\\nmanifest ' || encode(e.manifest, 'hex'),
         E'\\nsignature ' || replace(encode(e.signature, 'base64'), E'\\n', ''), E'\\n')
       FROM entries e WHERE e.idx >= $1 AND e.idx < $2 ORDER BY e.idx
     ), E'\\t') AS texts`,
    [start, end],
  );
  return row?.texts?.split('\t') ?? [];
}
