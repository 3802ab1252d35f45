import { expect, test } from 'vitest';
import { headerValue, MirroredHeaders } from './mirrored-headers.js';

const _meta = { 'io.modelcontextprotocol/protocolVersion': '2026-07-28' };
const marked = (name, type = 'string') => ({ type, 'x-mcp-header': name });

function learn(inputSchema) {
  const faults = [];
  const mirrored = new MirroredHeaders((_, fault) => faults.push(fault));
  const line = `{"result":{"tools":[${JSON.stringify({ name: 't', inputSchema })},{"name":"other","n":1.0}]}}\n`;
  return { mirrored, faults, line, passed: String(mirrored.learn(JSON.parse(line), Buffer.from(line))) };
}

test.each(['', ' a', 'a\t', 'a\r\nb', 'é', '=?base64?YQ==?='])('%j goes in base64', (text) => {
  expect(headerValue(text)).toBe(`=?base64?${Buffer.from(text).toString('base64')}?=`);
});

test('marked arguments are mirrored at any depth, unless they are absent or null', () => {
  const inner = { properties: { n: marked('N', 'integer'), on: marked('On', 'boolean') } };
  const { mirrored, line, passed } = learn({
    properties: { inner, a: marked('A'), b: marked('B'), 'x-mcp-header': { default: marked('') } },
  });
  expect(passed).toBe(line);
  const params = { _meta, name: 't', arguments: { inner: { n: -7, on: false }, a: null } };
  expect(mirrored.of({ method: 'tools/call', params })).toEqual({
    'mcp-protocol-version': '2026-07-28',
    'mcp-method': 'tools/call',
    'mcp-name': 't',
    'mcp-param-n': '-7',
    'mcp-param-on': 'false',
  });
  expect(mirrored.of({ method: 'resources/read', params: { _meta, uri: 'a:b' } })['mcp-name']).toBe('a:b');
});

test.each([
  [{ properties: { a: marked('A b') } }, 'not the name'],
  [{ properties: { a: marked('A', 'number') } }, 'not on a string'],
  [{ properties: { a: marked('A'), b: marked('a') } }, 'twice'],
  [{ properties: { a: { items: marked('A') } } }, 'plain property'],
  [{ anyOf: [{ properties: { a: marked('A') } }] }, 'plain property'],
  [{ $defs: { a: marked('A') } }, 'plain property'],
])('a tool with the schema %j is left out, and the others stay as they were', (schema, words) => {
  expect(learn(schema)).toMatchObject({
    faults: [expect.stringContaining(words)],
    passed: '{"result":{"tools":[{"name":"other","n":1.0}]}}\n',
  });
});
