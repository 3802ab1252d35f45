import type { VNode } from 'preact';
import type { ListedEntry } from '#anchor';
import { counted, formatCount, formatMoment } from '../parts/format.js';
import { Pending, useLoad } from '../parts/loading.js';
import { Panel } from '../parts/panel.js';
import { sampleIndexes } from './samples.js';
import type { ServedLog } from './served-log.js';
import { TimeAxis, timeScale } from './time-axis.js';

/** Up to this size one request brings every entry. */
const WHOLE_LOG = 128;

export function Growth({ log, size }: { log: ServedLog; size: number }): VNode {
  const points = useLoad(() => readPoints(log, size), [log], size);
  return (
    <Panel title="Growth" basis="log">
      {points.value?.length ? <Plot points={points.value} /> : <Pending load={points} />}
    </Panel>
  );
}

async function readPoints(log: ServedLog, size: number): Promise<readonly ListedEntry[]> {
  if (size <= WHOLE_LOG) return log.range(0, size);
  const samples = await Promise.all(sampleIndexes(size).map((index) => log.sample(index)));
  return samples.filter((sample) => sample !== undefined);
}

function Plot({ points }: { points: readonly ListedEntry[] }): VNode {
  const from = points[0]!.entry.time;
  const to = points.at(-1)!.entry.time;
  const size = points.at(-1)!.index + 1;
  const sampled = points.length < size;
  const x = timeScale(from, to);
  // Between neighbours the log stood still. Between samples all that is known is that it rose.
  const line = points
    .map(({ index, entry: { time } }) => {
      const y = 100 - (100 * (index + 1)) / size;
      return sampled ? `L${x(time)} ${y}` : `H${x(time)}V${y}`;
    })
    .join('');
  const entries = counted(size, 'entry', 'entries');
  return (
    <>
      <div
        class="plot"
        role="img"
        aria-label={`${entries} from ${formatMoment(from)} to ${formatMoment(to)}`}
      >
        <div class="scale">
          <span>{formatCount(size)}</span>
          <span>0</span>
        </div>
        <svg viewBox="0 0 100 100" preserveAspectRatio="none">
          <path class="grid" d="M0 0H100M0 50H100M0 100H100" />
          <path class="area" d={`M0 100${line}V100z`} />
          <path class="line" d={`M0 100${line}`} />
        </svg>
        <TimeAxis from={from} to={to} />
      </div>
      {sampled && <p class="hint">Drawn through {points.length} evenly spaced entries.</p>}
    </>
  );
}
