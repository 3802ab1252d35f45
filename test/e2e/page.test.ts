import { createHash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { useLog } from './api/api-log.ts';

const log = useLog();

const hashOf = (html, tag) =>
  createHash('sha256')
    .update(RegExp(`<${tag}>(.*?)</${tag}>`, 's').exec(html)[1])
    .digest('base64');

it.each([
  ['/', "'self'"],
  ['/verifier.html', "'none'"],
])('serves %s as one small file, whose policy allows only itself', async (path, reach) => {
  const { text, headers } = await log.get(path).expect(200).expect('Content-Encoding', 'gzip');
  expect(gzipSync(text).length).toBeLessThan(250_000);
  const policy =
    `default-src 'none'; script-src 'sha256-${hashOf(text, 'script')}'; style-src 'sha256-${hashOf(text, 'style')}'; ` +
    `connect-src ${reach}; worker-src blob:; img-src data:; base-uri 'none'; form-action 'none'`;
  expect(headers['content-security-policy']).toBe(`${policy}; frame-ancestors 'none'`);
  expect(text).toContain(`<meta http-equiv="Content-Security-Policy" content="${policy}">`);

  await log.get(path).set('If-None-Match', headers.etag).expect(304);
  const plain = await log.get(path).set('Accept-Encoding', 'identity').expect(200, text);
  expect(plain.headers['content-encoding']).toBeUndefined();
});

it('serves the page on a read-only instance too', async () => {
  await log.close();
  await log.start({ readOnly: true });
  await log.get('/').expect(200).expect('Content-Type', 'text/html; charset=utf-8');
});
