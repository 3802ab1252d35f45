// An op's life: from what a tool did to what is recorded, and from that to what the agent is given.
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
import { Captured, type Capturer } from './capture.js';
import { RecorderError } from './errors.js';
import { applyFault } from './faults/faults.js';
import type { ToolCall } from './options.js';
import { RefusedError, ToolError, type ToolErrorCode } from './tool-errors.js';
import { decodeValue, encodeText } from './values/encoding.js';

export type Attempt = Pick<Op, 'step' | 'tool_call_idx' | 'tool_name' | 'request'>;
/** The part of an op that is not its attempt. An output in it is `Captured`. */
export type Answer = Omit<Call, keyof Attempt> | Omit<Phantom, keyof Attempt>;
export type Settled = PromiseSettledResult<unknown>;

const KINDS: readonly unknown[] = ['timeout', 'drop', 'corrupt'];

export function failure(error_kind: ToolErrorCode, message: string): Answer {
  return { outcome: { kind: 'err', error: { error_kind, message } } };
}

export function unrecordable(cause: string): Answer {
  return failure('tool_error', `the tool ran, but its result cannot be recorded: ${cause}`);
}

/** Never throws: whatever became of the result, the tool has run. */
export function answerOf(
  call: ToolCall,
  settled: Settled,
  fault: Fault | undefined,
  capturer: Capturer,
): Answer {
  try {
    const success = settled.status === 'fulfilled';
    const output = success
      ? capturer.encode(settled.value, { part: 'output', tool: call.name })
      : describeThrown(settled.reason, call.name, capturer);
    const response = { success, output, latencyMs: call.simulatedLatencyMs };
    const given = applyFault(fault, response);
    const simulated_latency_ms = given.latencyMs;
    if (given.success) {
      return {
        outcome: { kind: 'ok', output: new Captured(given.output).json, simulated_latency_ms },
        fault,
      };
    }
    const { error, message } = (given.output ?? {}) as JsonObject;
    const kind = fault ? fault.kind : error;
    const error_kind = KINDS.includes(kind) ? (kind as ToolErrorCode) : 'tool_error';
    const recorded = { error_kind, message: message as string | undefined };
    return { outcome: { kind: 'err', error: recorded, simulated_latency_ms }, fault };
  } catch (error) {
    return unrecordable(error instanceof RecorderError ? encodeText(error.message) : 'reading it threw');
  }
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

/** Made from the record alone, so a replay gives the same, down to the order of an object's members. */
export function deliver(answer: Answer): unknown {
  if (!('outcome' in answer)) throw new RefusedError(answer.disposition, answer.reason, answer.rule_id);
  const { outcome, fault } = answer;
  if (outcome.kind === 'err') {
    const { error_kind, message } = outcome.error;
    throw new ToolError(error_kind, message, fault?.kind === error_kind);
  }
  try {
    return decodeValue(parseStrictJson(outputOf(answer)!.text));
  } catch (error) {
    if (fault?.kind !== 'corrupt') throw error;
    throw new ToolError('corrupt', 'the injected fault left the output undecodable', true);
  }
}
