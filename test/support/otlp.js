// Export requests for the tests and the benchmark, built in OTLP's JSON form.
import { randomBytes } from 'node:crypto';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';

const EPOCH_NANOS = 1_790_000_000_000_000_000n;

export const newTraceId = () => randomBytes(16).toString('hex');
export const spanId = (number) => number.toString(16).padStart(16, '0');

function anyValue(value) {
  if (typeof value === 'string') return { stringValue: value };
  if (typeof value === 'boolean') return { boolValue: value };
  if (typeof value === 'bigint' || Number.isInteger(value)) return { intValue: String(value) };
  if (typeof value === 'number') return { doubleValue: value };
  if (Array.isArray(value)) return { arrayValue: { values: value.map(anyValue) } };
  return { kvlistValue: { values: keyValues(value) } };
}

export const keyValues = (object) =>
  Object.entries(object).map(([key, value]) => ({ key, value: anyValue(value) }));

/** Span 1 is the root, and by default the others' parent. It starts `start` milliseconds in, and takes 5. */
export function span(traceId, number, { parent = 1, start = number, attributes = {}, ...rest } = {}) {
  const nanos = (ms) => String(EPOCH_NANOS + BigInt(ms) * 1_000_000n);
  return {
    traceId,
    spanId: spanId(number),
    parentSpanId: number === parent ? undefined : spanId(parent),
    name: `span ${number}`,
    kind: 1,
    startTimeUnixNano: nanos(start),
    endTimeUnixNano: nanos(start + 5),
    attributes: keyValues(attributes),
    ...rest,
  };
}

export const toolAttributes = (name, args, result) => ({
  'gen_ai.operation.name': 'execute_tool',
  'gen_ai.tool.name': name,
  ...(args !== undefined && { 'gen_ai.tool.call.arguments': JSON.stringify(args) }),
  ...(result !== undefined && { 'gen_ai.tool.call.result': result }),
});

export const exportRequest = (spans, resource = { 'service.name': 'shop' }) => ({
  resourceSpans: [
    { resource: { attributes: keyValues(resource) }, scopeSpans: [{ scope: { name: 'test' }, spans }] },
  ],
});

/** Covers what the functions above make, a span's `flags` and `status`. */
export function toProtobuf({ resourceSpans }) {
  const writer = new BinaryWriter();
  const field = (number) => writer.tag(number, WireType.LengthDelimited);
  const each = (number, items, write) => {
    for (const item of items) {
      field(number).fork();
      write(item);
      writer.join();
    }
  };
  const value = (any) => {
    if ('stringValue' in any) field(1).string(any.stringValue);
    if ('boolValue' in any) writer.tag(2, WireType.Varint).bool(any.boolValue);
    if ('intValue' in any) writer.tag(3, WireType.Varint).int64(any.intValue);
    if ('doubleValue' in any) writer.tag(4, WireType.Bit64).double(any.doubleValue);
    if (any.arrayValue) each(5, [any.arrayValue], ({ values }) => each(1, values, value));
    if (any.kvlistValue) each(6, [any.kvlistValue], ({ values }) => each(1, values, pair));
  };
  const pair = (keyValue) => {
    field(1).string(keyValue.key);
    each(2, [keyValue.value], value);
  };
  const oneSpan = (given) => {
    field(1).bytes(Buffer.from(given.traceId, 'hex'));
    field(2).bytes(Buffer.from(given.spanId, 'hex'));
    if (given.parentSpanId) field(4).bytes(Buffer.from(given.parentSpanId, 'hex'));
    field(5).string(given.name);
    writer.tag(6, WireType.Varint).int32(given.kind);
    writer.tag(7, WireType.Bit64).fixed64(given.startTimeUnixNano);
    writer.tag(8, WireType.Bit64).fixed64(given.endTimeUnixNano);
    each(9, given.attributes, pair);
    each(15, given.status ? [given.status] : [], ({ message = '', code }) =>
      field(2).string(message).tag(3, WireType.Varint).int32(code),
    );
    if (given.flags) writer.tag(16, WireType.Bit32).fixed32(given.flags);
  };
  each(1, resourceSpans, ({ resource, scopeSpans }) => {
    each(1, [resource], ({ attributes }) => each(1, attributes, pair));
    each(2, scopeSpans, ({ scope, spans }) => {
      each(1, [scope], ({ name }) => field(1).string(name));
      each(2, spans, oneSpan);
    });
  });
  return Buffer.from(writer.finish());
}

/** Bytes go as protobuf, and anything else as JSON. */
export async function postOtlp({ url }, body, { headers, signal = 'traces' } = {}) {
  const isBinary = body instanceof Uint8Array;
  const response = await fetch(`${url}/v1/${signal}`, {
    method: 'POST',
    headers: { 'content-type': isBinary ? 'application/x-protobuf' : 'application/json', ...headers },
    body: isBinary || typeof body === 'string' ? body : JSON.stringify(body),
  });
  const bytes = Buffer.from(await response.arrayBuffer());
  const type = response.headers.get('content-type');
  const retryAfter = response.headers.get('retry-after');
  return {
    status: response.status,
    type,
    retryAfter,
    body: type === 'application/json' ? JSON.parse(bytes) : bytes,
  };
}
