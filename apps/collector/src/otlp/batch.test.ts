import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseWireJson } from '#recorder';
import { exportRequest, span, toProtobuf } from '../../../../test/support/otlp.js';
import { Batch } from './batch.js';
import { readRequest } from './wire/http.js';

const ID = 'ab'.repeat(16);

async function read(body) {
  const isBinary = Buffer.isBuffer(body);
  const headers = { 'content-type': isBinary ? 'application/x-protobuf' : 'Application/JSON; charset=utf-8' };
  const bytes = isBinary ? body : Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
  const batch = await Batch.read(await readRequest('traces', headers, bytes));
  const spans = [...batch.traces.values()].flat().map(({ json }) => parseWireJson(json).value);
  return { spans, partial: batch.partialSuccess };
}

const withValue = (value) => exportRequest([{ ...span(ID, 1), attributes: [{ key: 'a', value }] }]);
const nested = (depth) => (depth === 0 ? 'end' : { inner: nested(depth - 1) });

test('each spelling that JSON allows gives the same span', async () => {
  const plain = span(ID, 1, { attributes: { big: 2n ** 62n + 1n, half: 0.5 }, status: { code: 2 } });
  const other = {
    ...plain,
    traceId: ID.toUpperCase(),
    parentSpanId: '',
    kind: 'SPAN_KIND_INTERNAL',
    links: null,
    new: {},
  };
  const text = JSON.stringify(exportRequest([other]))
    .replaceAll(/"(\d{19})"/g, '$1')
    .replace('0.5', '"0.5"');
  const { spans } = await read(text);
  expect(spans).toEqual((await read(toProtobuf(exportRequest([plain])))).spans);
  expect(spans).toMatchObject([
    { attributes: { big: 2n ** 62n + 1n }, start_time_unix_nano: plain.startTimeUnixNano },
  ]);
});

test('no attribute is lost for its key', async () => {
  const attributes = ['a', 'a#2', 'a', '__proto__', 'a', ''].map((key, i) => ({
    key,
    value: { intValue: i },
  }));
  const { spans } = await read(exportRequest([{ ...span(ID, 1), attributes }]));
  expect(JSON.stringify(spans[0].attributes)).toBe('{"":5,"__proto__":3,"a":0,"a#3":2,"a#4":4,"a#2":1}');
});

test('credentials in headers and URLs never reach the spool', async () => {
  const kept = { 'http.request.header.accept': ['text/plain'], 'gen_ai.tool.call.arguments': '{"key":"a"}' };
  const attributes = {
    ...kept,
    'ai.request.headers.Authorization': 'Bearer hush',
    'http.request.header.x_api_key': ['hush'],
    'http.request.header.proxy-authorization': ['Basic hush'],
    'http.response.header.set-cookie': ['id=hush'],
    'rpc.request.metadata.authorization': ['hush'],
    'url.full': 'https://me:hush@example.com/a?key=hush&page_token=2#top',
    'url.query': 'access_token=hush&q=1',
  };
  const { spans } = await read(exportRequest([span(ID, 1, { attributes })]));
  expect(JSON.stringify(spans)).not.toContain('hush');
  expect(spans[0].attributes).toMatchObject({
    ...kept,
    'ai.request.headers.Authorization': '__credential__',
    'url.full': 'https://__credential__@example.com/a?key=__credential__&page_token=2#top',
    'url.query': 'access_token=__credential__&q=1',
  });
});

test.each([
  [withValue({ intValue: '9223372036854775808' }), 'intValue must be a whole number'],
  [withValue({ intValue: 1.5 }), 'intValue must be a whole number'],
  [withValue({ doubleValue: '' }), 'doubleValue must be a number'],
  [withValue({ stringValue: 1 }), 'stringValue must be a string'],
  [withValue({ boolValue: 'true' }), 'boolValue must be true or false'],
  [withValue({ bytesValue: '?' }), 'bytesValue must be base64'],
  [exportRequest([span(Buffer.from(ID, 'hex').toString('base64'), 1)]), 'not base64'],
  [exportRequest([span(ID, 1, { endTimeUnixNano: '-1' })]), 'endTimeUnixNano must be a whole number'],
  [exportRequest([span(ID, 1, { attributes: nested(34) })]), 'nests more than 32'],
  [exportRequest([span(ID, 1)], { big: 'x'.repeat(2 ** 16) }), 'larger than 64 KiB'],
])('a span is rejected (%#)', async (request, cause) => {
  expect(await read(request)).toEqual({
    spans: [],
    partial: { rejected: 1, message: expect.stringContaining(cause) },
  });
});

test("protobuf's own field names are ignored, with a warning", async () => {
  const { partial } = await read({ resource_spans: [] });
  expect(partial).toEqual({ rejected: 0, message: expect.stringContaining('lowerCamelCase') });
});

test('unknown protobuf fields of each wire type are skipped', async () => {
  const body = toProtobuf(exportRequest([span(ID, 1)]));
  const unknown = Buffer.from(
    '7801' + `79${'00'.repeat(8)}` + '7a0100' + '7b7c' + `7d${'00'.repeat(4)}`,
    'hex',
  );
  expect(await read(Buffer.concat([unknown, body, unknown]))).toEqual(await read(body));
});

test('a request that would take far more room than its body is refused', async () => {
  const traces = Array.from({ length: 1200 }, (_, i) => span(String(i + 1).padStart(32, '0'), 1));
  await expect(read(exportRequest(traces, { big: 'x'.repeat(60_000) }))).rejects.toThrow('its own copy');
  await expect(read(exportRequest(Array(100_001).fill({})))).rejects.toThrow('more than 100000 spans');
  await expect(read(Buffer.alloc(4_000_002, '0a00', 'hex'))).rejects.toThrow('more than 2000000 values');
  const deep = toProtobuf(exportRequest([span(ID, 1, { attributes: nested(100) })]));
  await expect(read(deep)).rejects.toThrow('nests more than 256');
});

test('damaged protobuf is read or refused as malformed, and never fails otherwise', async () => {
  const body = toProtobuf(exportRequest([span(ID, 2, { attributes: { a: [1, 0.5, true, nested(2)] } })]));
  const edits = fc.array(fc.tuple(fc.noBias(fc.nat(body.length - 1)), fc.nat(255)), {
    minLength: 1,
    maxLength: 3,
  });
  const outcomes = new Set();
  await fc.assert(
    fc.asyncProperty(edits, async (changes) => {
      const damaged = Buffer.from(body);
      for (const [at, byte] of changes) damaged[at] = byte;
      outcomes.add(
        await read(damaged).then(
          () => 'read',
          (error) => error.code,
        ),
      );
    }),
    { seed: 4318, numRuns: 1000 },
  );
  expect(outcomes).toEqual(new Set(['read', 'invalid_request']));
});
