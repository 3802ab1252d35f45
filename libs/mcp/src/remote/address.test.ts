import { expect, test } from 'vitest';
import { remoteAddress } from './address.js';

const URL = 'https://mcp.example/mcp';

test("a URL's login becomes a header, and is secret in both spellings", () => {
  const { url, headers, secrets } = remoteAddress('HTTPS://me:p%40ssword1@MCP.example/mcp#part', []);
  expect([url.href, headers]).toEqual([URL, { authorization: `Basic ${btoa('me:p@ssword1')}` }]);
  expect(secrets).toEqual(expect.arrayContaining(['p@ssword1', btoa('me:p@ssword1')]));
});

test.each([
  ['Authorization', 'Bearer s3cret', ['Bearer s3cret', 's3cret']],
  ['Authorization', 'Basic c2tfbGl2ZV8xOg==', ['Basic c2tfbGl2ZV8xOg==', 'c2tfbGl2ZV8xOg==', 'sk_live_1']],
  ['X-API-Key', 'short', ['short']],
  ['X-Anything', 'long-enough', ['long-enough']],
  ['X-Readonly', 'true', []],
  ['Cookie', 'a=1; sid=0123456789', ['a=1; sid=0123456789', 'sid=0123456789', '0123456789']],
])('of %s: %s, the secrets are %j', (name, value, secrets) => {
  expect(remoteAddress(URL, [[name, value]]).secrets).toEqual(secrets);
});

test.each([
  ['mcp.example/?key=s3cret', [], 'must be like'],
  ['ws://me:s3cret@mcp.example', [], 'must be like'],
  ['https://me:s3cret@mcp.example', [['Authorization', 'x']], 'keep one'],
  [URL, [['Authorization: Bearer s3cret', 'x']], 'only the name of a header'],
  [URL, [['X-Key', 's3cret\r\nHost: other']], 'line end'],
  [URL, [['X-Key', '“s3cret”']], 'not printable ASCII'],
  [URL, [['MCP-Session-ID', 's3cret']], 'sets the header MCP-Session-ID itself'],
  [URL, ['X-Key', 'x-key'].map((name) => [name, 's3cret']), 'given twice'],
])('%s with %j is refused, and not quoted', (url, headers, words) => {
  expect(() => remoteAddress(url, headers)).toThrow(words);
  expect(() => remoteAddress(url, headers)).not.toThrow('s3cret');
});
