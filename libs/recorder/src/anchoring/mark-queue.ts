// The marks that no call waits for, of all the runs in this process. They share one limit, so that their cost does not
// grow with the number of runs.

/** So ten busy runs get all their marks, and more of them take turns. */
const INTERVAL_MS = 10;

const waiting = new Set<() => void>();
let nextAt = 0;
let timer: NodeJS.Timeout | undefined;

/** Calls `send` at once, or after those that came before it. */
export function enqueueMark(send: () => void): void {
  if (waiting.size === 0) nextAt = Math.max(nextAt, performance.now());
  waiting.add(send);
  if (timer === undefined) sendDue();
}

export function dequeueMark(send: () => void): void {
  waiting.delete(send);
}

function sendDue(): void {
  timer = undefined;
  for (const send of waiting) {
    const delay = nextAt - performance.now();
    if (delay > 0) return void (timer = setTimeout(sendDue, delay));
    nextAt += INTERVAL_MS;
    waiting.delete(send);
    send();
  }
}
