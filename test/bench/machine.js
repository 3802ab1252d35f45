// The hardware and versions that a run's figures belong to.
import { execFileSync } from 'node:child_process';
import { closeSync, fdatasyncSync, mkdtempSync, openSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { availableParallelism, cpus, release, tmpdir, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { postgresProgram } from '../support/postgres.js';
import { go } from './programs.js';
import { figure } from './report.js';
import { TESSERA_MODULE, TRILLIAN_MODULE } from './systems/peers.js';

export function describeMachine({ report, options }) {
  const output = (program, ...args) => execFileSync(program, args, { encoding: 'utf8' }).trim();
  const goMod = readFileSync(join(import.meta.dirname, 'go.mod'), 'utf8').split(/\s+/);
  const pinned = (module) => goMod[goMod.indexOf(module) + 1];
  const parts = {
    Processor: `${availableParallelism()} cores of ${cpus()[0].model}`,
    Memory: `${figure(totalmem() / 2 ** 30)} GiB`,
    Disk: `fdatasync of 8 kB takes ${figure(syncMs())} ms`,
    System: `${type()} ${release()}`,
    Node: process.version,
    Postgres: /\d[\d.]*/.exec(output(postgresProgram('postgres'), '--version'))[0],
    Go: go('env', 'GOVERSION'),
    Peers: `Tessera ${pinned(TESSERA_MODULE)}, Trillian ${pinned(TRILLIAN_MODULE)}`,
    Run: `${new Date().toISOString().slice(0, 10)}, \`--seconds ${options.seconds} --rounds ${options.rounds}\``,
  };
  for (const [part, value] of Object.entries(parts)) report.row('Machine', { Part: part, Is: value });
}

/** The median, where the databases live. */
function syncMs() {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-sync-'));
  const file = openSync(join(folder, 'page'), 'w');
  const times = Array.from({ length: 101 }, (_, i) => {
    writeSync(file, Buffer.alloc(8192, i), 0, 8192, 0);
    const start = performance.now();
    fdatasyncSync(file);
    return performance.now() - start;
  });
  closeSync(file);
  rmSync(folder, { recursive: true });
  return times.toSorted((a, b) => a - b)[50];
}
