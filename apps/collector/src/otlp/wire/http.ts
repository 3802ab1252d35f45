// OTLP/HTTP: a request's encoding and compression, and replies in the same encoding.
import type { IncomingHttpHeaders } from 'node:http';
import { promisify } from 'node:util';
import { unzip } from 'node:zlib';
import type { FastifyReply } from 'fastify';
import { parseWireJson } from '#recorder';
import { Problem } from '../../http/problem.js';
import {
  malformed,
  MAX_NESTING,
  MAX_VALUES,
  measureJson,
  messageIn,
  tooDeep,
  tooLarge,
  tooManyValues,
  type Message,
} from './message.js';
import { decodeRequest, encodePartialSuccess, encodeStatus, type Signal } from './protobuf.js';

/** What the specification recommends, for exporters too. It holds before and after decompression. */
export const MAX_BODY_BYTES = 64 * 2 ** 20;

export const PROTOBUF = 'application/x-protobuf';
export const JSON_TYPE = 'application/json';

const REJECTED_MEMBER = {
  traces: 'rejectedSpans',
  logs: 'rejectedLogRecords',
  metrics: 'rejectedDataPoints',
} as const;

/** `google.rpc.Code` by HTTP status. Any other is INVALID_ARGUMENT. */
const RPC_CODES: Partial<Record<number, number>> = { 401: 16, 403: 7, 413: 8, 429: 8, 500: 13, 503: 14 };

/** With none rejected, it is a warning. */
export interface PartialSuccess {
  readonly rejected: number;
  readonly message: string;
}

export async function readRequest(
  signal: Signal,
  headers: IncomingHttpHeaders,
  sent: Buffer = Buffer.alloc(0),
): Promise<Message> {
  const type = mediaTypeOf(headers);
  if (type !== JSON_TYPE && !isProtobuf(type))
    throw new Problem('unsupported_media_type', `Content-Type must be ${PROTOBUF} or ${JSON_TYPE}`);
  if (sent.length === 0) return {};
  const body = await decompress(sent, headers['content-encoding']?.trim().toLowerCase() || 'identity');
  return type === JSON_TYPE ? parseRequest(body) : decodeRequest(signal, body);
}

export function sendSuccess(reply: FastifyReply, signal: Signal, partial: PartialSuccess | undefined): void {
  reply.code(200);
  if (partial === undefined) return send(reply, {}, new Uint8Array());
  const { rejected, message } = partial;
  const partialSuccess = { [REJECTED_MEMBER[signal]]: String(rejected), errorMessage: message };
  send(reply, { partialSuccess }, encodePartialSuccess(rejected, message));
}

export function sendStatus(reply: FastifyReply, { status, message }: Problem): void {
  const code = RPC_CODES[status] ?? 3;
  send(reply, { code, message }, encodeStatus(code, message));
}

function send(reply: FastifyReply, json: object, binary: Uint8Array): void {
  const type = mediaTypeOf(reply.request.headers);
  // As bytes, since Fastify adds a charset to text, and some exporters compare the whole header.
  if (isProtobuf(type)) reply.type(type).send(Buffer.from(binary));
  else reply.type(JSON_TYPE).send(Buffer.from(JSON.stringify(json)));
}

function mediaTypeOf(headers: IncomingHttpHeaders): string {
  return (headers['content-type'] ?? '').split(';')[0]!.trim().toLowerCase();
}

function isProtobuf(type: string): boolean {
  return type === PROTOBUF || type === 'application/protobuf';
}

/** OTLP asks only for gzip, but Python's exporter offers deflate as well. */
async function decompress(body: Buffer, encoding: string): Promise<Buffer> {
  if (encoding === 'identity') return body;
  if (!['gzip', 'x-gzip', 'deflate'].includes(encoding))
    throw new Problem('unsupported_media_type', 'Content-Encoding must be gzip or deflate, or be left out');
  try {
    return await promisify(unzip)(body, { maxOutputLength: MAX_BODY_BYTES, chunkSize: 2 ** 18 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_BUFFER_TOO_LARGE')
      throw malformed(`the body is not ${encoding}, as its Content-Encoding says, or it is cut short`);
    throw tooLarge(`is larger than ${MAX_BODY_BYTES} bytes once decompressed`);
  }
}

function parseRequest(body: Buffer): Message {
  // It drops a byte order mark.
  const text = new TextDecoder().decode(body);
  if (text.trim() === '') return {};
  const { depth, values } = measureJson(text);
  if (depth > MAX_NESTING) throw tooDeep();
  if (values > MAX_VALUES) throw tooManyValues();
  let parsed: unknown;
  try {
    parsed = parseWireJson(text).value;
  } catch {
    throw malformed(`the body is not one JSON value; for protobuf, send Content-Type: ${PROTOBUF}`);
  }
  return messageIn(parsed, 'the body');
}
