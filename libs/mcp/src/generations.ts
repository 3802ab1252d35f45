// MCP has two generations. Up to 2025-11-25, a client says who it is once, and the server may send it requests.
// From 2026-07-28 on, each request says so, each result has a type, and the server asks by way of a result.
import { isObject, memberOf, rpcError, type Answer, type Message } from './messages.js';

/** One of the members of `_meta` that MCP reserves. */
export function metaOf(paramsOrResult: unknown, name: string): unknown {
  return memberOf(memberOf(paramsOrResult, '_meta'), `io.modelcontextprotocol/${name}`);
}

/** Whether a request is of the newer generation. */
export function isModern(params: unknown): boolean {
  return metaOf(params, 'protocolVersion') !== undefined;
}

/** The result, if it asks the client to send its request again, with more input. */
export function inputRequiredIn(answer: Answer): Message | undefined {
  const result = memberOf(answer, 'result');
  return isObject(result) && result.resultType === 'input_required' ? result : undefined;
}

/** A tool's answer, which may have been recorded in the other generation, as the sender of `params` expects it. */
export function inGenerationOf(params: unknown, answer: Answer): Answer {
  const result = memberOf(answer, 'result');
  if (!isObject(result)) return answer;
  if (isModern(params)) return { result: { resultType: 'complete', ...result } };
  const { resultType = 'complete', ...untyped } = result;
  if (resultType !== 'complete') return rpcError('the recorded answer needs a client of MCP 2026-07-28');
  // It had to be an object then, and the official servers wrap anything else so.
  const { structuredContent = {} } = untyped;
  return {
    result: isObject(structuredContent)
      ? untyped
      : { ...untyped, structuredContent: { result: structuredContent } },
  };
}
