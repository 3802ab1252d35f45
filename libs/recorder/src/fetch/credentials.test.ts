import { expect, test } from 'vitest';
import { expectSameRoot, recordFetch, serve } from '../../../../test/support/fetch-scene.js';
import { Credentials } from './credentials.js';

const KEY = 'hunter2hunter2';
const cleaned = (url) => new Credentials([url], []).fromUrl(url);

test.each(
  'key KEY api_key apiKey API-KEY x-api-key %6Bey access_token token sig Signature client_secret password code subscription-key AWSAccessKeyId X-Amz-Signature x-amz-date X-Goog-Credential'.split(
    ' ',
  ),
)('the parameter %s is a credential', (name) => {
  expect(cleaned(`https://a/?q=1&${name}=x&r=2#${name}=y`)).toBe(
    `https://a/?q=1&${name}=__credential__&r=2#${name}=__credential__`,
  );
});

test.each(['keyword', 'monkey', 'max_tokens', 'pageToken', 'api-version', 'author', 'design'])(
  'the parameter %s is kept',
  (name) => expect(cleaned(`https://a/b@c?${name}=x@y`)).toBe(`https://a/b@c?${name}=x@y`),
);

test('a credential is found in a URL inside a parameter, and after a semicolon', () => {
  expect(cleaned('https://a/?next=https://u:p@b/?key=x&c=1;sig=y')).toBe(
    'https://a/?next=https://__credential__@b/?key=__credential__&c=1;sig=__credential__',
  );
});

test("no request header, cookie or URL's credential is recorded, also where the reply repeats the URL", async () => {
  const { url, requests } = await serve((reply, request) => {
    const location = `/b?Sig=new${KEY}&from=${encodeURIComponent(request.url)}`;
    const headers = { location, link: `<${location}>; rel="next"`, 'set-cookie': `id=${KEY}`, 'x-echo': KEY };
    reply.writeHead(request.url.startsWith('/a') ? 302 : 201, headers).end();
  });
  const agentWith = (key) => async (fetch) => {
    const headers = { authorization: `Bearer ${key}`, 'x-plain': 'a-plain-header' };
    const seen = [];
    for (const redirect of ['follow', 'manual']) {
      const response = await fetch(`${url}/a?api_key=${key}`, { headers, redirect });
      seen.push(response.url, response.headers.get('set-cookie'), await response.text());
    }
    return seen;
  };
  const live = await recordFetch(agentWith(KEY));
  expect(requests[0]).toMatchObject({
    url: `/a?api_key=${KEY}`,
    headers: { authorization: `Bearer ${KEY}` },
  });
  expect(live.result).toEqual(await agentWith(KEY)(fetch));
  expect(live.stored).not.toMatch(/hunter2|a-plain-header|cookie/);
  expect(live.calls[1].reply.headers.location).toBe(
    '/b?Sig=__credential__&from=%2Fa%3Fapi_key%3D__credential__',
  );
  await expectSameRoot(live, agentWith('another-key'));
});

test.each([
  ['userinfo', (url) => [url.replace('//', `//me:${KEY}@`)]],
  ['short userinfo with a space and an @', (url) => [url.replace('//', '//me:h@ hunter@')]],
  ['a URL that does not parse', () => [`http://a b/?q=a b&key=hunter`]],
  ['a header that is not valid', (url) => [url, { headers: { authorization: `Bearer ${KEY}\nx\n` } }]],
  ['one in a list', (url) => [url, { headers: [['authorization', `${KEY}\0`]] }]],
])('an error that quotes %s reaches the agent whole, and the record without it', async (_, argumentsFor) => {
  const { url } = await serve();
  const agent = (fetch) => fetch(...argumentsFor(url)).catch((error) => error);
  const live = await recordFetch(agent);
  expect(live.result.message).toContain('hunter');
  expect(live.result.message).toBe((await agent(fetch)).message);
  expect(live.stored).not.toContain('hunter');
  expect(await expectSameRoot(live, agent)).toBeInstanceOf(TypeError);
});

test.each([(headers) => headers, (headers) => new Headers(headers), Object.entries])(
  "a credential that the reply's body quotes is not recorded (%#)",
  async (form) => {
    const { url } = await serve((reply, { url: path, headers }) =>
      reply.writeHead(401).end(`${path} ${headers.authorization} ${headers['x-api-key']} ${headers.accept}`),
    );
    const headers = form({
      authorization: `Bearer a${KEY}`,
      'x-api-key': `b${KEY}`,
      accept: 'application/json',
    });
    const live = await recordFetch(async (fetch) =>
      (await fetch(`${url}/?key=c-hunter2`, { headers })).text(),
    );
    expect(live.result).toContain(KEY);
    expect(live.calls[0].reply.body).toBe('/?key=__secret__ Bearer __secret__ __secret__ application/json');
    expect(live.stored).not.toContain('hunter2');
  },
);
