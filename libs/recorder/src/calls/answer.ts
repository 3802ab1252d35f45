// Turns what a tool did into what is recorded, and that into what the agent is given.
import { inspect } from 'node:util';
import {
  isCall,
  parseStrictJson,
  type Call,
  type Fault,
  type Json,
  type JsonObject,
  type Op,
  type Phantom,
} from '#bundle';
import type { Capturer } from '../capture.js';
import { Captured } from '../values/captured.js';
import { RecorderError, RefusedError, ToolError, type ToolErrorCode } from '../errors.js';
import { applyFault, type ToolResponse } from '../faults/faults.js';
import type { Attempt } from '../journal/event-index.js';
import type { ToolCall } from '../options.js';
import { decodeValue } from '../values/decode.js';

/** The part of an op that is not its attempt. An output in it is `Captured`. */
export type Answer = Omit<Call, keyof Attempt> | Omit<Phantom, keyof Attempt>;
export type Settled = PromiseSettledResult<unknown>;

const KINDS: readonly unknown[] = ['timeout', 'drop', 'corrupt'];

export function failure(error_kind: ToolErrorCode, message: string): Answer {
  return { outcome: { kind: 'err', error: { error_kind, message } } };
}

export function blocked(reason: string): Answer {
  return { disposition: 'blocked', reason };
}

export function unrecordable(cause: string): Answer {
  return failure('tool_error', `the tool ran, but its result cannot be recorded: ${cause}`);
}

/** What a tool did, as it is recorded. */
export interface Result {
  readonly answer: Answer;
  /** What the agent may have beyond the record: the tool's own error, or an output that was redacted. */
  readonly original?: Settled;
}

/** Never throws: whatever became of the result, the tool has run. */
export function resultOf(
  call: ToolCall,
  settled: Settled,
  fault: Fault | undefined,
  capturer: Capturer,
): Result {
  try {
    const success = settled.status === 'fulfilled';
    const kept = success ? capturer.redact(settled.value, { part: 'output', tool: call.name }) : undefined;
    const output = success
      ? capturer.store(kept, 'output')
      : describeThrown(settled.reason, call.name, capturer);
    const answer = answerTo(
      applyFault(fault, { success, output, latencyMs: call.simulatedLatencyMs }),
      fault,
    );
    const faulted = fault !== undefined && fault.kind !== 'latency_sim';
    return faulted || (success && Object.is(kept, settled.value))
      ? { answer }
      : { answer, original: settled };
  } catch (reason) {
    const cause = reason instanceof RecorderError ? capturer.name(reason.message) : 'reading it threw';
    return { answer: unrecordable(cause), original: { status: 'rejected', reason } };
  }
}

export function answerTo(
  { success, output, latencyMs: simulated_latency_ms }: ToolResponse,
  fault: Fault | undefined,
): Answer {
  if (success)
    return { fault, outcome: { kind: 'ok', output: new Captured(output).json, simulated_latency_ms } };
  const { error, message } = (output ?? {}) as JsonObject;
  const kind = fault ? fault.kind : error;
  const error_kind = KINDS.includes(kind) ? (kind as ToolErrorCode) : 'tool_error';
  const recorded = { error_kind, message: message as string | undefined };
  return { fault, outcome: { error: recorded, kind: 'err', simulated_latency_ms } };
}

function describeThrown(thrown: unknown, tool: string, capturer: Capturer): Json {
  const known = thrown instanceof ToolError;
  const message = known ? thrown.detail : messageOf(thrown);
  return {
    ...(known && { error: thrown.code }),
    ...(message !== undefined && { message: capturer.text(message, { part: 'error', tool }) }),
  };
}

function messageOf(thrown: unknown): string {
  const message = typeof thrown === 'string' ? thrown : (thrown as Partial<Error> | null)?.message;
  return typeof message === 'string' ? message : inspect(thrown);
}

/** The answer in an op that was read from a bundle. */
export function answerIn(op: Op): Answer {
  if (!isCall(op)) return { disposition: op.disposition, rule_id: op.rule_id, reason: op.reason };
  const { outcome, fault } = op;
  return {
    outcome: outcome.kind === 'ok' ? { ...outcome, output: new Captured(outcome.output).json } : outcome,
    fault,
  };
}

export function outputOf(answer: Answer): Captured | undefined {
  return 'outcome' in answer && answer.outcome.kind === 'ok'
    ? (answer.outcome.output as unknown as Captured)
    : undefined;
}

/** But for `original`, made from the record, so a replay gives the same, down to the order of an object's members. */
export function deliver({ answer, original }: Result): unknown {
  if (!('outcome' in answer)) throw new RefusedError(answer.disposition, answer.reason, answer.rule_id);
  const { outcome, fault } = answer;
  if (outcome.kind === 'ok') {
    return original?.status === 'fulfilled'
      ? original.value
      : decodeValue(parseStrictJson(outputOf(answer)!.text));
  }
  const { error_kind, message } = outcome.error;
  const options = original?.status === 'rejected' ? { cause: original.reason as unknown } : undefined;
  throw new ToolError(error_kind, message, fault?.kind === error_kind, options);
}
