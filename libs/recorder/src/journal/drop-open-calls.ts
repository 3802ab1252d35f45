import { sizeAndHashOf, unanswered } from '../calls/tool-answer.js';
import type { Attempt, EventIndex } from './event-index.js';
import type { StepWriter } from './step-writer.js';

const DIED = 'the process ended before this call did; its tool may have run';

/** Ends the calls that a dead process left open, each with what it had yielded, and returns them. */
export function dropOpenCalls(eventIndex: EventIndex, writer: StepWriter): Attempt[] {
  return eventIndex.details.at(undefined, () => {
    const dropped = [...eventIndex.awaitedCalls()];
    for (const attempt of dropped) writer.answer(attempt, unanswered('drop', DIED));
    for (const call of eventIndex.unplaced.keys()) {
      const answer = unanswered('drop', DIED, { chunks: writer.chunksOf(call) });
      dropped.push(writer.place(call));
      writer.answer(dropped.at(-1)!, answer, sizeAndHashOf);
    }
    return dropped;
  });
}
