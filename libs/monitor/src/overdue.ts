import { AnchorError, isMark } from '#anchor';
import { TILE_WIDTH } from '#tlog';
import { formatTime, nameOf } from './alerts.js';
import { readEntry } from './scan.js';
import { SlotKey } from './slot-index.js';
import type { StateFolder } from './state-folder.js';

/**
 * Reports, once each, the runs that were opened by `openedBy` and are not sealed. Entries are in time order, so a
 * cursor that trails the scan through the mirror finds them, and no list of open runs has to fit in memory.
 */
export function reportOpenRuns(folder: StateFolder, openedBy: number, watched: ReadonlySet<string>): void {
  const { state, mirror, slots } = folder;
  for (; state.openChecked < state.scanned; state.openChecked++) {
    const index = state.openChecked;
    // Passing over a bundle with no mark takes 0.15 µs an entry, and parsing it 1.5.
    if (index % TILE_WIDTH === 0) {
      const { bytes, leaves } = mirror.bundle(index / TILE_WIDTH);
      if (!Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).includes('\nevents ')) {
        state.openChecked += leaves.length - 1;
        continue;
      }
    }
    const entry = readEntry(mirror.leaf(index));
    if (entry instanceof AnchorError || !isMark(entry) || entry.previous !== undefined) continue;
    if (entry.time > openedBy) return;
    if (watched.size > 0 && !watched.has(entry.recorder)) continue;
    const latest = slots.latest(SlotKey.ofRun(entry))?.entry;
    if (latest === undefined || !isMark(latest)) continue;
    const { recorder, run, events } = latest;
    const time = formatTime(entry.time);
    const message = `${nameOf(entry)} was opened at ${time} by entry ${index}, and is not sealed; its latest mark is at event ${events}`;
    folder.notify({ code: 'run_open', message, index, time, recorder, run, events });
    folder.spillAlerts();
  }
}

/** Reports, once a stall, a log that has not advanced since `advancedBy`. Returns since when it has stood still. */
export function reportStall(folder: StateFolder, advancedBy: number): string | undefined {
  const { state, head } = folder;
  const isStalled = state.advancedAt <= advancedBy;
  const time = formatTime(state.advancedAt);
  if (isStalled && !state.stallReported) {
    folder.notify({
      code: 'log_stalled',
      subject: String(state.advancedAt),
      message: `the log has shown no new entry and no new cosignature since ${time}, at size ${head?.size ?? 0}`,
      time,
    });
  }
  state.stallReported = isStalled;
  // A first run has only the cosignatures to go by.
  const cosigned = state.witnessedAt * 1000;
  if (cosigned > 0 && cosigned <= advancedBy) return formatTime(cosigned);
  return isStalled ? time : undefined;
}
