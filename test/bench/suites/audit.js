// The built `holdfast audit` of a mirror, with and without `--index`. The mirror is written here, with no server.
import { deepStrictEqual } from 'node:assert';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { formatEntry } from '#anchor';
import {
  edgeTileIds,
  formatEntryBundle,
  formatTilePath,
  formatVerifierKey,
  generateSignerKey,
  leafHash,
  parseSignerKey,
  signCheckpoint,
  TILE_WIDTH,
  TreeEdge,
} from '#tlog';
import { makeBundle } from '../../support/make-bundle.js';
import { figure } from '../report.js';
import { runCommand } from './monitor.js';

const NEW_ENTRIES = 10_000;
/** The runs whose bundles are audited, spread evenly over the log. */
const RUNS = 100;
/** A second recorder has one entry in this many, and so some in every entry bundle. */
const BUSY_SHARE = 100;

export async function audit(bench) {
  const { report, options } = bench;
  const folder = mkdtempSync(join(tmpdir(), 'audit-'));
  bench.defer(() => rmSync(folder, { recursive: true }));
  const mirror = new MirrorWriter(join(folder, 'mirror'));
  writeFileSync(join(folder, 'trust.txt'), `log ${formatVerifierKey(mirror.key)}\nquorum none\n`);
  const claimAt = claims(folder, options.entries);
  mirror.grow(options.entries, claimAt);

  // The busy recorder's old runs have no bundles. They lie outside the prefix, but an audit checks them by the log's rules.
  const recorders = { quiet: [], busy: ['--run-prefix', 'audited'] };
  const results = { quiet: [], busy: [] };
  const run = async (what, isIndexed) => {
    for (const [recorder, flags] of Object.entries(recorders)) {
      const index = join(folder, `${recorder}-index`);
      const words = ['audit', join(folder, 'runs'), '--recorder', recorder, '--log', mirror.folder, ...flags];
      const env = { HOLDFAST_TRUST: join(folder, 'trust.txt'), XDG_STATE_HOME: join(folder, 'state') };
      const result = await runCommand(isIndexed ? [...words, '--index', index] : words, env);
      results[recorder].push(result);
      deepStrictEqual([result.checkpoint.size, result.summary.genuine], [mirror.size, RUNS]);
      deepStrictEqual(result.runs, results[recorder][0].runs);
      console.error(`Audit, ${recorder} recorder; ${what}: ${figure(result.seconds)} s`);
      report.row('Audit', {
        Run: what,
        Recorder: recorder,
        Size: mirror.size.toLocaleString('en'),
        Seconds: figure(result.seconds),
        'Peak MB': figure(result.megabytes),
        ...(isIndexed && { 'Index MB': figure(statSync(join(index, readdirSync(index)[0])).size / 1e6) }),
      });
    }
  };

  const indexed = ['First with an index', 'Nothing new', `${NEW_ENTRIES.toLocaleString('en')} new entries`];
  await run('No index', false);
  await run(indexed[0], true);
  await run(indexed[1], true);
  mirror.grow(NEW_ENTRIES, claimAt);
  await run(indexed[2], true);

  for (const [recorder, [plain, ...others]] of Object.entries(results)) {
    for (const [i, { seconds, megabytes }] of others.entries()) {
      const what = `Audit at ${options.entries.toLocaleString('en')}, ${recorder} recorder, ${indexed[i].toLowerCase()}`;
      report.ratio(`${what}: time against no index`, seconds, plain.seconds, ' s');
      report.ratio(`${what}: peak memory against no index`, megabytes, plain.megabytes, ' MB');
    }
  }
}

/** Makes the bundles, which both recorders seal, and gives the claim for each index. */
function claims(folder, entries) {
  const audited = new Map();
  for (let seed = 0; seed < RUNS; seed++) {
    const { root, manifestHash } = makeBundle(join(folder, 'runs', `run-${seed}`), { seed });
    const claim = { run: `audited/run-${seed}`, root, manifest: manifestHash };
    const index = Math.floor((seed * entries) / RUNS);
    audited.set(index, { recorder: 'quiet', ...claim }).set(index + 1, { recorder: 'busy', ...claim });
  }
  return (index) => {
    const root = index.toString(16).padStart(64, '0');
    const recorder = index % BUSY_SHARE === BUSY_SHARE / 2 ? 'busy' : 'others';
    return audited.get(index) ?? { recorder, run: `load/run-${index}`, root, manifest: root };
  };
}

class MirrorWriter {
  key = parseSignerKey(generateSignerKey('bench.example/log'));
  #edge = TreeEdge.EMPTY;
  /** Of the last bundle, while it is not full. */
  #leaves = [];

  constructor(folder) {
    this.folder = folder;
  }

  get size() {
    return this.#edge.size;
  }

  grow(count, claimAt) {
    for (const end = this.size + count; this.size < end;) {
      const [first, time] = [this.size, Date.now()];
      const length = Math.min(end - first, TILE_WIDTH - this.#leaves.length);
      const added = Array.from({ length }, (_, i) =>
        Buffer.from(formatEntry({ time, ...claimAt(first + i) })),
      );
      const leaves = [...this.#leaves, ...added];
      const bundle = { level: 'entries', index: Math.floor(first / TILE_WIDTH), width: leaves.length };
      this.#write(formatTilePath(bundle), formatEntryBundle(leaves));
      const { edge, filled } = this.#edge.append(added.map((leaf) => leafHash(leaf)));
      for (const { tile, ...id } of filled)
        this.#write(formatTilePath({ ...id, width: TILE_WIDTH }), tile.bytes());
      this.#edge = edge;
      this.#leaves = leaves.length < TILE_WIDTH ? leaves : [];
    }
    for (const id of edgeTileIds(this.size))
      if (id.width > 0) this.#write(formatTilePath(id), this.#edge.tiles[id.level].bytes());
    this.#write('checkpoint', signCheckpoint(this.#edge, this.key));
  }

  #write(path, bytes) {
    mkdirSync(dirname(join(this.folder, path)), { recursive: true });
    writeFileSync(join(this.folder, path), bytes);
  }
}
