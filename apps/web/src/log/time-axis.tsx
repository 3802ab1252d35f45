import type { VNode } from 'preact';
import { formatMoment } from '../parts/format.js';

/** Where a time lies between two others, in percent. */
export function timeScale(from: number, to: number): (time: number) => number {
  return (time) => (to > from ? Math.round((1000 * (time - from)) / (to - from)) / 10 : 100);
}

export function TimeAxis({ from, to }: { from: number; to: number }): VNode {
  return (
    <div class="axis">
      <span>{formatMoment(from)}</span>
      <span>{formatMoment(to)}</span>
    </div>
  );
}
