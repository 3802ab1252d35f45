import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { ServerIdentity } from './server-identity.js';

const sha256 = (text) => createHash('sha256').update(text).digest('hex');
const [A, B] = [{ name: 'a', description: 'é' }, { name: 'b' }];
const BOTH = sha256(
  JSON.stringify([sha256('{"description":"é","name":"a"}'), sha256('{"name":"b"}')].sort()),
);
const CHANGED = 'changed';

/** Each of `pages` is a cursor, the tools and the next cursor. */
function factsAfter(...pages) {
  const identity = new ServerIdentity();
  for (const page of pages) {
    const [cursor, tools, nextCursor] = page;
    if (page === CHANGED) identity.notification({ method: 'notifications/tools/list_changed' });
    else identity.answer({ method: 'tools/list', params: { cursor } }, { result: { tools, nextCursor } });
  }
  let facts;
  identity.reportTo((reported) => (facts = reported));
  return facts;
}

test('the hash of a tool list depends on neither its order nor its pages', () => {
  const facts = { tools: 2, tools_sha256: BOTH, tools_changed_since: false };
  expect(factsAfter([undefined, [A, B]])).toEqual(facts);
  expect(factsAfter([undefined, [B], 'x'], ['x', [], ''], ['', [A]])).toEqual(facts);
});

test('part of a list has no hash', () => {
  expect(factsAfter([undefined, [A], 'x'])).toBeUndefined();
  expect(factsAfter(['x', [B]])).toBeUndefined();
  expect(factsAfter([undefined, [A], 'x'], CHANGED, ['x', [B]])).toBeUndefined();
});

test('a list that changes leaves a trace', () => {
  expect(factsAfter([undefined, [A, B]], CHANGED)).toMatchObject({
    tools_sha256: BOTH,
    tools_changed_since: true,
  });
  expect(factsAfter([undefined, [A, B]], CHANGED, [undefined, [A]])).toMatchObject({
    tools: 1,
    tools_changed_since: false,
    earlier_tools_sha256: [BOTH],
  });
});
