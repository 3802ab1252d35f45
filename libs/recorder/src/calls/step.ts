// run.step, and with it run.call, run.wrap and run.note. These record exact values only, in Cogitator's order.
import { canonicalJson, type Fault, type Json } from '#bundle';
import { Captured } from '../values/captured.js';
import { checkStep } from '../check-options.js';
import type { Attempt } from '../journal/event-index.js';
import type { CapturedRequest } from '../journal/step-writer.js';
import type { StepOptions, ToolCall } from '../options.js';
import type { Recording } from '../recording.js';
import { decodeValue, isExact } from '../values/decode.js';
import { describeLive } from '../values/describe.js';
import { blocked, deliver, failure, resultOf, type Answer, type Result, type Settled } from './answer.js';
import { Call, STILL_RUNNING } from './call.js';

/** Synchronous up to each dispatch, which is what makes the order of events the order of the calls. */
export function recordStep(
  recording: Recording,
  options: StepOptions,
): Promise<unknown>[] | Promise<Promise<unknown>[]> {
  const { writer, parts, replay } = recording;
  const { capturer, gate, approve } = parts;
  const suffix = recording.roleSuffix();
  const { thought, action, role, final, number, calls } = checkStep(options);
  const requests = calls.map(({ name, arguments: args }) => ({
    name: capturer.name(name),
    args: new Captured(capturer.encode(args, { part: 'arguments', tool: name })),
  }));
  const heading = {
    thought: capturer.text(thought, { part: 'thought' }),
    action: capturer.text(action, { part: 'action' }),
    role: escapeRole(capturer.name(role)) + suffix,
    is_final: final,
    step: number,
  };
  if (number !== undefined) writer.checkNumber(number);

  // An approval must come before its call in the chain, so such a call cannot take its place at once.
  const isSplit = replay
    ? requests.some((request) => replay.wasPlacedAtEnd(request))
    : approve !== undefined && calls.some(({ name }) => gate.mayAsk(name.toLowerCase()));
  const hasHeading = thought !== '' || action !== '' || role !== 'assistant' || final || number !== undefined;
  if (replay) {
    if (!isSplit) return replay.step(heading, requests).then((answers) => answers.map(deliverLater));
    if (hasHeading) replay.step(heading, []).catch(() => {});
    return requests.map(async (request) => deliver({ answer: await replay.call(request).answer() }));
  }

  const attempts = isSplit && !hasHeading ? [] : writer.open(heading, isSplit ? [] : requests);
  // A tool may call others at once, and the policy's history must be in the order of the indexes.
  const starts = calls.map((call, i) =>
    prepare(recording, call, attempts[i] ?? [suffix, requests[i]!], i > 0),
  );
  const results = starts.map((start) => start());
  parts.marker?.advance();
  return results;
}

const deliverLater = async (answer: Answer): Promise<unknown> => deliver({ answer });

/** No agent may write a role that passes for the recorder's. */
export function escapeRole(stored: string): string {
  const isBare = stored.startsWith('$holdfast:') && !stored.startsWith('$holdfast:text:');
  return isBare ? `$holdfast:text:${JSON.stringify(stored)}` : stored;
}

/** Returns the function that dispatches the call. */
function prepare(
  recording: Recording,
  toolCall: ToolCall,
  place: Attempt | [roleSuffix: string, request: CapturedRequest],
  followsOthers: boolean,
): () => Promise<unknown> {
  const { writer, parts } = recording;
  const { capturer, approve } = parts;
  let args = toolCall.arguments;
  const request = { name: toolCall.name, read: (): Json => describeLive(args), approve };
  let call: Call;
  try {
    call = Array.isArray(place)
      ? new Call(recording, writer.begin(`assistant${place[0]}`, place[1]), request)
      : new Call(recording, place.tool_call_idx, request, place);
  } catch (error) {
    return () => Promise.reject(error as Error);
  }
  const recorded = followsOthers ? request.read() : undefined;

  return () =>
    new Promise((resolve, reject) => {
      const finish = (result: (fault: Fault | undefined) => Result): void => {
        try {
          let original: Settled | undefined;
          const answer = call.end((fault) => {
            const given = result(fault);
            original = given.original;
            return given.answer;
          });
          resolve(deliver({ answer, original }));
        } catch (error) {
          reject(error as Error);
        }
      };
      call.onAbandon(() => finish(() => ({ answer: failure('timeout', STILL_RUNNING) })));
      // An earlier tool of this step may have changed an object that they share.
      if (recorded !== undefined && canonicalJson(request.read()) !== canonicalJson(recorded)) {
        if (!isExact(recorded))
          return finish(() => ({
            answer: blocked('the arguments were changed by an earlier call of this step'),
          }));
        args = decodeValue(recorded);
      }
      void call.admit(async (refusal) => {
        if (refusal) return finish(() => ({ answer: refusal }));
        let settled: Settled;
        try {
          settled = { status: 'fulfilled', value: await call.within(() => toolCall.dispatch(args)) };
        } catch (reason) {
          settled = { status: 'rejected', reason };
        }
        finish((fault) => resultOf(toolCall, settled, fault, capturer));
      });
    });
}
