import { WitnessChain } from './chain.js';
import { BundleError } from './errors.js';
import { opEvent, stepEvent } from './events.js';
import { canonicalJson } from './json/canonical.js';
import { parseTraceEvent } from './read-records.js';
import type { TraceEvent, Witnessed } from './records.js';
import type { QuirkListener } from './shape.js';
import { trimWhiteSpace } from './text.js';
import type { AnsweredStep } from './totality.js';

export function chainAgentRun(witnessed: Witnessed, steps: readonly AnsweredStep[]): WitnessChain {
  const chain = new WitnessChain(canonicalJson(witnessed));
  for (const { step, ops } of steps) {
    chain.append(stepEvent(step));
    for (const op of ops) chain.append(opEvent(op));
  }
  return chain;
}

export function chainTraceRun(witnessed: Witnessed, events: Iterable<TraceEvent>): WitnessChain {
  const chain = new WitnessChain(canonicalJson(witnessed));
  for (const event of events) chain.append(canonicalJson(event));
  return chain;
}

/** The events of a trace.jsonl, one at a time. */
export function* parseTrace(text: string, onQuirk?: QuirkListener): Generator<TraceEvent> {
  let last: TraceEvent | undefined;
  for (let start = 0, number = 1; start < text.length; number++) {
    let end = text.indexOf('\n', start);
    if (end === -1) end = text.length;
    const line = trimWhiteSpace(text.slice(start, end));
    start = end + 1;
    if (line === '') continue;
    const event = parseTraceEvent(line, number, onQuirk);
    if (last && (event.run_id - last.run_id || event.step - last.step) <= 0) {
      throw new BundleError(
        'inconsistent_run',
        `line ${number} has run ${event.run_id} step ${event.step} after run ${last.run_id} step ${last.step}, but they must rise`,
      );
    }
    yield (last = event);
  }
}
