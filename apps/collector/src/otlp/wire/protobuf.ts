// OTLP's binary encoding, read into the shape of its JSON encoding, so that one reader serves both.
import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { malformed, MAX_NESTING, MAX_VALUES, tooDeep, tooManyValues, type Message } from './message.js';

const WIRE_TYPES = {
  string: WireType.LengthDelimited,
  hex: WireType.LengthDelimited,
  base64: WireType.LengthDelimited,
  bool: WireType.Varint,
  uint32: WireType.Varint,
  int64: WireType.Varint,
  fixed32: WireType.Bit32,
  fixed64: WireType.Bit64,
  double: WireType.Bit64,
} as const;

type Scalar = keyof typeof WIRE_TYPES;
type Field = readonly [name: string, type: Scalar | Fields, isRepeated?: boolean];
/** By field number. Any other field is skipped. */
type Fields = Partial<Record<number, Field>>;

const REPEATED = true;

const ANY_VALUE: Fields = {
  1: ['stringValue', 'string'],
  2: ['boolValue', 'bool'],
  3: ['intValue', 'int64'],
  4: ['doubleValue', 'double'],
  7: ['bytesValue', 'base64'],
};
const KEY_VALUE: Fields = { 1: ['key', 'string'], 2: ['value', ANY_VALUE] };
ANY_VALUE[5] = ['arrayValue', { 1: ['values', ANY_VALUE, REPEATED] }];
ANY_VALUE[6] = ['kvlistValue', { 1: ['values', KEY_VALUE, REPEATED] }];

/** In every message that has attributes, the count of dropped ones is the next field. */
function attributesAt(number: number): Fields {
  return {
    [number]: ['attributes', KEY_VALUE, REPEATED],
    [number + 1]: ['droppedAttributesCount', 'uint32'],
  };
}

const IDS: Fields = { 1: ['traceId', 'hex'], 2: ['spanId', 'hex'], 3: ['traceState', 'string'] };
const EVENT: Fields = { 1: ['timeUnixNano', 'fixed64'], 2: ['name', 'string'], ...attributesAt(3) };
const LINK: Fields = { ...IDS, ...attributesAt(4), 6: ['flags', 'fixed32'] };
const SPAN: Fields = {
  ...IDS,
  4: ['parentSpanId', 'hex'],
  5: ['name', 'string'],
  6: ['kind', 'uint32'],
  7: ['startTimeUnixNano', 'fixed64'],
  8: ['endTimeUnixNano', 'fixed64'],
  ...attributesAt(9),
  11: ['events', EVENT, REPEATED],
  12: ['droppedEventsCount', 'uint32'],
  13: ['links', LINK, REPEATED],
  14: ['droppedLinksCount', 'uint32'],
  15: ['status', { 2: ['message', 'string'], 3: ['code', 'uint32'] }],
  16: ['flags', 'fixed32'],
};
const SCOPE_SPANS: Fields = {
  1: ['scope', { 1: ['name', 'string'], 2: ['version', 'string'], ...attributesAt(3) }],
  2: ['spans', SPAN, REPEATED],
  3: ['schemaUrl', 'string'],
};
const RESOURCE_SPANS: Fields = {
  1: ['resource', attributesAt(1)],
  2: ['scopeSpans', SCOPE_SPANS, REPEATED],
  3: ['schemaUrl', 'string'],
};

// Of logs and metrics, only enough to count them.
const SCOPE_LOGS: Fields = { 2: ['logRecords', {}, REPEATED] };
const POINTS: Fields = { 1: ['dataPoints', {}, REPEATED] };
const METRIC: Fields = {
  5: ['gauge', POINTS],
  7: ['sum', POINTS],
  9: ['histogram', POINTS],
  10: ['exponentialHistogram', POINTS],
  11: ['summary', POINTS],
};
const SCOPE_METRICS: Fields = { 2: ['metrics', METRIC, REPEATED] };

const REQUESTS = {
  traces: { 1: ['resourceSpans', RESOURCE_SPANS, REPEATED] },
  logs: { 1: ['resourceLogs', { 2: ['scopeLogs', SCOPE_LOGS, REPEATED] }, REPEATED] },
  metrics: { 1: ['resourceMetrics', { 2: ['scopeMetrics', SCOPE_METRICS, REPEATED] }, REPEATED] },
} satisfies Record<string, Fields>;

export type Signal = keyof typeof REQUESTS;

export function decodeRequest(signal: Signal, body: Buffer): Message {
  try {
    return new Decoder(body).message(REQUESTS[signal], body.length, 0, {});
  } catch (error) {
    if ((error as Error).name === 'Problem') throw error;
    throw malformed(
      `the body is not an OTLP request for ${signal} in protobuf (${(error as Error).message})`,
    );
  }
}

/** An `Export…ServiceResponse` with its `partial_success`. All three signals number the fields alike. */
export function encodePartialSuccess(rejected: number, message: string): Uint8Array {
  const writer = new BinaryWriter().tag(1, WireType.LengthDelimited).fork();
  if (rejected > 0) writer.tag(1, WireType.Varint).int64(rejected);
  return writer.tag(2, WireType.LengthDelimited).string(message).join().finish();
}

/** A `google.rpc.Status`. */
export function encodeStatus(code: number, message: string): Uint8Array {
  const writer = new BinaryWriter().tag(1, WireType.Varint).int32(code);
  return writer.tag(2, WireType.LengthDelimited).string(message).finish();
}

class Decoder {
  private readonly reader: BinaryReader;
  private values = 0;

  constructor(private readonly body: Buffer) {
    this.reader = new BinaryReader(body);
  }

  /** A message that comes twice is merged `into` the first, as protobuf demands. */
  message(fields: Fields, end: number, depth: number, into: Message): Message {
    const { reader } = this;
    if (depth > MAX_NESTING) throw tooDeep();
    let message = into;
    while (reader.pos < end) {
      if (++this.values > MAX_VALUES) throw tooManyValues();
      const [number, wireType] = reader.tag();
      const field = fields[number];
      if (field === undefined) {
        reader.skip(wireType, number);
        continue;
      }
      const [name, type, isRepeated] = field;
      if (wireType !== (typeof type === 'string' ? WIRE_TYPES[type] : WireType.LengthDelimited))
        throw new Error(`${name} has the wrong wire type`);
      // Its fields are a oneof, where the last one wins.
      if (fields === ANY_VALUE && !(name in message)) message = {};
      if (typeof type === 'string') message[name] = this.scalar(type, end);
      else if (isRepeated)
        ((message[name] ??= []) as Message[]).push(this.message(type, this.endWithin(end), depth + 1, {}));
      else
        message[name] = this.message(type, this.endWithin(end), depth + 1, (message[name] ?? {}) as Message);
    }
    if (reader.pos > end) throw new Error('a field is cut short');
    return message;
  }

  private scalar(type: Scalar, limit: number): unknown {
    const { reader } = this;
    if (type !== 'string' && type !== 'hex' && type !== 'base64') return reader[type]();
    const end = this.endWithin(limit);
    const text = this.body.toString(type === 'string' ? 'utf8' : type, reader.pos, end);
    reader.pos = end;
    return text;
  }

  private endWithin(limit: number): number {
    const length = this.reader.uint32();
    if (this.reader.pos + length > limit) throw new Error('a field is cut short');
    return this.reader.pos + length;
  }
}
