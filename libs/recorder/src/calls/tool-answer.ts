// How run.tool stores what a tool returned, yielded or threw, and reads it back. Bundles keep these spellings for ever.
import { types } from 'node:util';
import {
  canonicalJson,
  hashFile,
  isCall,
  isJsonObject,
  omitted,
  parseStrictJson,
  TAG_PREFIX,
  tagOf,
  type CallForm,
  type Fault,
  type Json,
  type JsonObject,
  type Op,
} from '#bundle';
import type { Capturer } from '../capture.js';
import { Captured } from '../values/captured.js';
import { RefusedError, ToolError, type ToolErrorCode } from '../errors.js';
import type { ToolResponse } from '../faults/faults.js';
import { decodeValue, isExact } from '../values/decode.js';
import { plainMessage } from '../values/describe.js';
import { digestOf } from '../values/digest.js';
import { inMemberOrder } from '../values/member-order.js';
import { answerIn, deliver, failure, outputOf, type Answer, type Settled } from './answer.js';

/** Holds `{chunks, rest?, returned?, stopped?, unread?}`. */
export const STREAM_TAG = `${TAG_PREFIX}stream`;
/** An error's message can only be text. This one goes on with `{thrown?, message?, chunks?, rest?}`. */
const FAILURE_PREFIX = `${TAG_PREFIX}failure:`;
/** How many arrays and objects lie around a chunk in an output. */
export const CHUNK_DEPTH = 3;

/** Stores a generator's chunks as one value, where their boundaries mean nothing. */
export interface Fold {
  readonly join: (chunks: unknown[]) => unknown;
  /** `sizes` are those that `sizeOf` gave, unless the bundle was edited. */
  readonly split: (output: unknown, sizes: readonly number[]) => unknown[];
  readonly sizeOf?: (chunk: unknown) => number;
}

/** What a generator has yielded. `rest` is the size and hash of the chunks that did not fit. */
export type Yielded = { chunks: Json[]; rest?: Json };

/** With its `form`, but for the order of a success's members, which comes with its answer. */
export interface Described {
  readonly response: ToolResponse;
  readonly form?: CallForm;
}

export function describeOutput(output: Json): Described {
  return { response: { success: true, output } };
}

/** A `RefusedError` says that the tool never ran, so the agent must not get one from a tool that did. */
export function afterRunning(thrown: unknown): unknown {
  return isInstance(thrown, RefusedError)
    ? new ToolError('tool_error', thrown.reason, false, { cause: thrown })
    : thrown;
}

/** A `ToolError`, and an `Error` with nothing but its message, are stored as `run.call` stores them. */
export function describeFailure(
  thrown: unknown,
  tool: string,
  capturer: Capturer,
  yielded?: Yielded,
): Described {
  const known = isInstance(thrown, ToolError) ? thrown : undefined;
  const text = known?.detail === undefined ? undefined : capturer.describeThrown(known.detail, tool);
  const described = known ? undefined : capturer.describeThrown(thrown, tool, CHUNK_DEPTH);
  const message = known ? text : plainMessage(described!);
  const isBare = typeof message === 'string' ? !message.startsWith(TAG_PREFIX) : known && text === undefined;
  const respond = (stored: Json | undefined): ToolResponse => ({
    success: false,
    output: { error: known?.code ?? 'tool_error', ...(stored !== undefined && { message: stored }) },
  });
  if (isBare && !yielded?.chunks.length && !yielded?.rest)
    return { response: respond(message), form: known ? {} : { plain_error: true } };
  const parts: JsonObject = {
    ...yielded,
    ...(text !== undefined && { message: text }),
    ...(described !== undefined && { thrown: described }),
  };
  const { text: stored, order } = new Captured(parts);
  return { response: respond(FAILURE_PREFIX + stored), form: { order } };
}

/** For a call that its run's end, or its process's, cut off. */
export function unanswered(kind: ToolErrorCode, message: string, yielded?: Yielded): Answer {
  return failure(
    kind,
    yielded?.chunks.length ? FAILURE_PREFIX + canonicalJson({ ...yielded, message }) : message,
  );
}

/** The message of a `drop`, for a call of an agent in another process. */
export const NO_RESULT = 'no result was reported for this call; its tool may have run';

/** In place of an answer that the bundle has no room for. */
export function sizeAndHashOf(answer: Answer): Answer {
  if (!('outcome' in answer)) return answer;
  const { outcome, fault } = answer;
  if (outcome.kind === 'ok')
    return { fault, outcome: { ...outcome, output: new Captured(omit(outputOf(answer)!.text)).json } };
  const message =
    FAILURE_PREFIX + canonicalJson({ thrown: omitted(...digestOf(outcome.error.message ?? '')) });
  return { fault, outcome: { ...outcome, error: { ...outcome.error, message } } };
}

export const omit = (text: string): Json => omitted(Buffer.byteLength(text), hashFile(text));

/** Whether the agent gets the fault's answer in place of the tool's. */
export function isInjected(fault: Fault | undefined): boolean {
  return fault !== undefined && fault.kind !== 'latency_sim';
}

/** What a replay gives the agent. */
export interface Revived {
  readonly chunks: readonly unknown[];
  readonly settled: Settled;
  readonly exact: boolean;
}

/** `form` is undefined for a call that `run.call` recorded. */
export function revive(op: Op, form: CallForm | undefined, fold: Fold | undefined): Revived {
  if (!form || !isCall(op) || isInjected(op.fault)) {
    const settled = settle(() => deliver({ answer: answerIn(op) }));
    return {
      chunks: [],
      settled,
      exact: !isCall(op) || op.outcome.kind !== 'ok' || isExact(op.outcome.output),
    };
  }
  const { outcome } = op;
  if (outcome.kind === 'ok') {
    const output = inMemberOrder(outcome.output, form.order);
    const { chunks, value } = form.generator
      ? reviveStream(output, fold, form.sizes)
      : { chunks: [], value: decodeValue(output) };
    return { chunks, settled: { status: 'fulfilled', value }, exact: isExact(output) };
  }
  const { error_kind, message } = outcome.error;
  const parts = inMemberOrder(failureIn(message) ?? { message: message ?? null }, form.order) as JsonObject;
  const detail = typeof parts.message === 'string' ? parts.message : undefined;
  const thrown = (): unknown => {
    if (parts.thrown !== undefined) return decodeValue(parts.thrown);
    return form.plain_error ? new Error(detail) : new ToolError(error_kind, detail);
  };
  return {
    chunks: chunksIn(parts),
    settled: { status: 'rejected', reason: thrown() },
    exact: isExact(parts),
  };
}

function reviveStream(
  output: Json,
  fold: Fold | undefined,
  sizes: readonly number[] = [],
): { chunks: unknown[]; value: unknown } {
  const stream = isJsonObject(output) ? output[STREAM_TAG] : undefined;
  if (isJsonObject(stream))
    return {
      chunks: chunksIn(stream),
      value: stream.returned === undefined ? undefined : decodeValue(stream.returned),
    };
  const isOmitted = isJsonObject(output) && tagOf(output)?.[0] === 'omitted';
  return { chunks: fold && !isOmitted ? fold.split(decodeValue(output), sizes) : [], value: undefined };
}

function chunksIn(parts: Json | undefined): unknown[] {
  return isJsonObject(parts) && Array.isArray(parts.chunks)
    ? parts.chunks.map((chunk) => decodeValue(chunk))
    : [];
}

function failureIn(message: string | undefined): JsonObject | undefined {
  if (!message?.startsWith(FAILURE_PREFIX)) return undefined;
  const parsed = settle(() => parseStrictJson(message.slice(FAILURE_PREFIX.length)));
  return parsed.status === 'fulfilled' && isJsonObject(parsed.value) ? parsed.value : undefined;
}

export function settle<T>(code: () => T): PromiseSettledResult<T> {
  try {
    return { status: 'fulfilled', value: code() };
  } catch (reason) {
    return { status: 'rejected', reason };
  }
}

export function unwrap<T>(settled: PromiseSettledResult<T>): T {
  if (settled.status === 'rejected') throw settled.reason;
  return settled.value;
}

/** `instanceof` throws on a revoked proxy, and a tool may throw anything. */
function isInstance<T>(value: unknown, type: abstract new (...args: never[]) => T): value is T {
  return !types.isProxy(value) && value instanceof type;
}
