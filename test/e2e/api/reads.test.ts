import { parseReceipt, verifyReceipt } from '#anchor';
import { parseEntryBundle } from '#tlog';
import { beforeAll, describe, expect, it } from 'vitest';
import { referenceTree } from '../../support/rfc6962.ts';
import { expectProblem, newRoot, useLog } from './api-log.ts';

const log = useLog();

const [root, manifest, markedRoot] = [newRoot(), newRoot(), newRoot()];
// A stored key may be a prefix of the root, and submitters choose roots.
const lookalike = root.slice(0, 63) + (root.endsWith('0') ? '1' : '0');

const anchors = [];
const tree = referenceTree((index) => anchors[index].entry);
const base64 = (hashes) => hashes.map((hash) => Buffer.from(hash).toString('base64'));
const indicesOf = ({ entries }) => entries.map(({ index }) => index);
const bytesAt = async (path) => new Uint8Array((await log.get(path).expect(200)).body);

async function growTo(size) {
  const roots = Array.from({ length: size - anchors.length }, () => ({ root: newRoot() }));
  anchors.push(...(await log.batch(roots).expect(200)).body.results);
}

describe('an empty log', () => {
  it("signs the empty tree's hash, and has no entries or tiles", async () => {
    expect(await log.checkpoint()).toMatchObject(tree.head(0));
    expect((await log.get('/entries').expect(200)).body).toEqual({ entries: [], next: null });
    for (const path of ['/entries/0', `/proof/${root}`, '/tile/0/000.p/1', '/consistency/0/1']) {
      expectProblem(await log.get(path), 404, 'not_found');
    }
  });
});

describe('a log of 280 entries', () => {
  beforeAll(async () => {
    const { token } = await log.addRecorder({ name: 'other' });
    for (const [claim, as] of [
      [{ root: lookalike, run: 'near' }],
      [{ root, run: 'a', events: 0 }],
      [{ root: markedRoot, run: 'a', events: 4 }],
      [{ root, run: 'a' }],
      [{ root, run: 'b', manifest }],
      [{ root, run: 'a', manifest }, token],
      [{ root }, token],
    ]) {
      anchors.push(await log.append(claim, as));
    }
    await growTo(280);
  });

  it.each([
    ['', 3],
    ['?recorder=other', 5],
    ['?run=b', 4],
    ['?recorder=other&run=a', 5],
    [`?manifest=${manifest.toUpperCase()}`, 4],
    [`?recorder=other&manifest=${manifest}`, 5],
  ])('GET /proof/:root gives the earliest seal that fits (%#)', async (query, index) => {
    const { body } = await log.get(`/proof/${root.toUpperCase()}${query}`).expect(200);
    expect(log.expectProved(body)).toMatchObject({ index, checkpoint: tree.head(280) });
  });

  it.each([
    ['a root that only a mark has', markedRoot],
    ['an unknown recorder', `${root}?recorder=nobody`],
    ['another run', `${root}?run=near`],
    ['another manifest', `${root}?recorder=local&run=a&manifest=${manifest}`],
  ])('GET /proof/:root finds nothing for %s', async (_name, path) => {
    expectProblem(await log.get(`/proof/${path}`), 404, 'not_found');
  });

  it.each([0, 1, 255, 256, 279])('GET /entries/%d gives the proof of RFC 6962', async (index) => {
    const { body } = await log.get(`/entries/${index}`).expect(200);
    log.expectProved(body);
    expect(body).toMatchObject({
      index,
      entry: anchors[index].entry,
      inclusion: base64(tree.inclusion(index, 280)),
    });
  });

  it.each(['/entries/3', `/proof/${root}`])('gives a receipt for Accept: text/plain (%#)', async (path) => {
    const response = await log
      .get(path)
      .accept('text/plain')
      .expect('Content-Type', 'text/plain; charset=utf-8');
    expect(verifyReceipt(parseReceipt(response.text), log.trust).index).toBe(3);
    for (const { headers } of [response, await log.get(path)])
      expect(headers.vary).toMatch(/\baccept\b(?!-)/i);
  });

  it.each([
    [`root=${root}`, [1, 3, 4, 5, 6]],
    [`root=${lookalike}`, [0]],
    [`root=${root}&after=3&limit=2`, [4, 5]],
    [`root=${root}&recorder=other`, [5, 6]],
    ['recorder=other', [5, 6]],
    ['recorder=local&limit=3', [0, 1, 2]],
    ['recorder=local&after=254&limit=3', [255, 256, 257]],
    [`recorder=local&after=${2 ** 53 - 1}`, []],
    ['recorder=local&run=a', [1, 2, 3]],
    ['recorder=local&run=a&after=1', [2, 3]],
    ['recorder=local&run=A', []],
    ['run=a', [1, 2, 3, 5]],
    [`run=a&root=${root}&after=1`, [3, 5]],
    ['run=nowhere', []],
    ['run=a&order=newest', [5, 3, 2, 1]],
    [`root=${root}&order=newest&before=6&after=1`, [5, 4, 3]],
    [`recorder=other&order=newest&before=${2 ** 53 - 1}`, [6, 5]],
    ['recorder=local&order=newest&before=257&limit=3', [256, 255, 254]],
    ['recorder=local&order=newest&before=256&limit=1', [255]],
    ['recorder=local&order=newest&before=0', []],
    ['order=newest&limit=2', [279, 278]],
    ['order=oldest&before=2', [0, 1]],
    ['after=5&before=3', []],
    ['recorder=nobody', []],
    ['after=0&limit=1', [1]],
    ['after=277', [278, 279]],
    [`after=${2 ** 53 - 1}`, []],
  ])('GET /entries filters (%#)', async (query, indices) => {
    expect(indicesOf((await log.get(`/entries?${query}`).expect(200)).body)).toEqual(indices);
  });

  it.each([
    ['', 140],
    ['after=3&before=270', 133],
    ['recorder=local', 100],
    ['recorder=local&after=1&before=259', 51],
    ['run=a', 1],
    ['recorder=local&run=a', 2],
    [`root=${root}`, 2],
  ])('GET /entries gives the same entries page by page in either order (%#)', async (query, limit) => {
    const all = indicesOf((await log.get(`/entries?${query}&limit=1000`)).body);
    expect(all.length).toBeGreaterThan(limit);
    for (const [order, cursor, expected] of [
      ['oldest', 'after', all],
      ['newest', 'before', all.toReversed()],
    ]) {
      const asked = new URLSearchParams(`${query}&limit=${limit}&order=${order}`);
      const pages = [];
      for (let next; next !== null; asked.set(cursor, next)) {
        const { body } = await log.get(`/entries?${asked}`).expect(200);
        pages.push(indicesOf(body));
        next = body.next;
      }
      expect(pages.flat()).toEqual(expected);
      expect(pages).toHaveLength(Math.ceil(all.length / limit));
    }
  });

  it('GET /entries pages through anchors without proofs, and next is null on the last page', async () => {
    const pages = [(await log.get('/entries?limit=140')).body];
    pages.push((await log.get(`/entries?limit=140&after=${pages[0].next}`)).body);
    const listed = anchors.map(
      ({ inclusion: _inclusion, checkpoint: _checkpoint, status: _status, ...rest }) => rest,
    );
    expect(pages).toEqual([
      { entries: listed.slice(0, 140), next: 139 },
      { entries: listed.slice(140), next: null },
    ]);
    expect((await log.get('/entries?limit=1000')).body).toEqual({ entries: listed, next: null });
  });

  it.each([
    [0, 280],
    [1, 2],
    [3, 280],
    [256, 257],
    [255, 279],
    [280, 280],
  ])('GET /consistency/%d/%d gives the proof of RFC 6962, for ever', async (from, to) => {
    const { body } = await log
      .get(`/consistency/${from}/${to}`)
      .expect(200)
      .expect('Cache-Control', /immutable/);
    expect(body).toEqual({ from, to, hashes: from === 0 ? [] : base64(tree.consistency(from, to)) });
  });

  it('GET /consistency refuses a tree that shrinks', async () => {
    expectProblem(await log.get('/consistency/5/4'), 400, 'invalid_request');
  });

  it.each([
    ['/tile/0/000', { level: 0, index: 0, width: 256 }],
    ['/tile/0/000.p/255', { level: 0, index: 0, width: 255 }],
    ['/tile/0/001.p/1', { level: 0, index: 1, width: 1 }],
    ['/tile/0/001.p/24', { level: 0, index: 1, width: 24 }],
    ['/tile/1/000.p/1', { level: 1, index: 0, width: 1 }],
  ])('serves %s, for ever', async (path, tile) => {
    await log
      .get(path)
      .expect('Content-Type', 'application/octet-stream')
      .expect('Cache-Control', /immutable/);
    expect(await bytesAt(path)).toEqual(tree.tile(tile));
  });

  it.each([
    ['000', 0, 256],
    ['000.p/7', 0, 7],
    ['001.p/24', 256, 24],
  ])('serves the entry bundle %s, compressed or not', async (name, first, width) => {
    for (const encoding of ['gzip', 'identity']) {
      const response = await log.get(`/tile/entries/${name}`).set('Accept-Encoding', encoding).expect(200);
      expect(response.headers['cache-control']).toContain('immutable');
      expect(parseEntryBundle(response.body, width).map(String)).toEqual(
        anchors.slice(first, first + width).map(({ entry }) => entry),
      );
    }
  });

  it.each([
    '/tile/0/001',
    '/tile/0/001.p/25',
    '/tile/0/002.p/1',
    '/tile/1/000',
    '/tile/1/000.p/2',
    '/tile/63/000.p/1',
    '/tile/0/x009/x007/x199/x254/x740/991',
    '/tile/entries/001',
    '/tile/entries/001.p/25',
    '/entries/280',
    `/entries/${2 ** 53 - 1}`,
    '/consistency/1/281',
  ])('has no %s yet, and lets no cache keep that', async (path) => {
    expectProblem(await log.get(path).set('Accept-Encoding', 'gzip'), 404, 'not_found');
  });

  it('stays right behind a cache that is keyed on the path alone', async () => {
    const urls = [
      `/proof/${root}`,
      `/proof/${root}?run=b`,
      '/entries',
      '/entries?after=5',
      '/entries?recorder=other',
    ];
    for (const url of urls) await log.get(url).expect(200).expect('Cache-Control', 'no-store');
  });

  it.each(['/checkpoint', '/checkpoint/latest'])('GET %s gives the newest, with an ETag', async (path) => {
    const { text, headers } = await log
      .get(path)
      .expect(200)
      .expect('Content-Type', 'text/plain; charset=utf-8');
    const { origin } = log.server;
    expect(text).toMatch(/\n\n— \S+ \S{92}\n$/);
    expect(text.split('\n\n')[0]).toBe(`${origin}\n280\n${base64([tree.head(280).hash])[0]}`);
    expect(headers['cache-control']).toMatch(/no-cache|no-store|max-age=\d\b/);
    await log.get(path).set('If-None-Match', headers.etag).expect(304);
  });

  it('serves the same partial tiles and a new checkpoint once it has grown', async () => {
    const paths = ['/tile/0/001.p/24', '/tile/entries/001.p/24', '/tile/1/000.p/1'];
    const before = await Promise.all(paths.map(bytesAt));
    const { etag } = (await log.get('/checkpoint')).headers;
    await growTo(600);
    expect(before[0]).toHaveLength(768);
    expect(await Promise.all(paths.map(bytesAt))).toEqual(before);
    expect(await bytesAt('/tile/0/001')).toEqual(tree.tile({ level: 0, index: 1, width: 256 }));
    await log.get('/checkpoint').set('If-None-Match', etag).expect(200);
  });
});
