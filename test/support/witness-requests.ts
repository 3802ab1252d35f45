import { formatAddCheckpoint, witnessedCheckpointPath } from '#tlog';
import { MemoryLog } from './memory-log.ts';

/** Adds entries until the log has `size`. Logs that are grown with different words fork. */
export function grow(log = new MemoryLog(), size = 40, word = 'entry') {
  while (log.size < size) log.appendRaw(`${word} ${log.size}`);
  return log;
}

/** The same key and first `shared` entries, and then others. */
export function forkOf(log, shared, word = 'other') {
  return grow(grow(new MemoryLog({ key: log.key }), shared), log.size, word);
}

export async function post(witness, body, headers = {}) {
  const response = await fetch(`${witness.url}/add-checkpoint`, { method: 'POST', body, headers });
  return { status: response.status, type: response.headers.get('content-type'), text: await response.text() };
}

/** An honest request to go from one size to another, but for `changes`. */
export function offer(witness, log, oldSize, size, changes = {}) {
  const consistency = oldSize < size ? log.consistency(oldSize, size) : [];
  return post(
    witness,
    formatAddCheckpoint({ oldSize, consistency, checkpoint: log.checkpoint({ size }), ...changes }),
  );
}

/** From the monitoring route; undefined for a 404. */
export async function lastCosigned(witness, log) {
  const response = await fetch(`${witness.url}/${witnessedCheckpointPath(log.origin)}`);
  const text = await response.text();
  return response.status === 404 ? undefined : text;
}
