import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '#service/reason';

const PAUSE_MS = 40;

/** Tries until the lock that `take` needs is free. A hook needs no limit of its own: its deadline ends the process. */
export async function inTurn<Value>(take: () => Promise<Value>, limitMs = Infinity): Promise<Value> {
  for (const started = Date.now(); ;) {
    try {
      return await take();
    } catch (error) {
      if (!hasCode(error, 'run_alive', 'data_folder_locked') || Date.now() - started > limitMs) throw error;
    }
    await sleep(Math.random() * PAUSE_MS);
  }
}
