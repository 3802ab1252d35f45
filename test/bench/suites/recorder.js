import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cleanEnvironment } from '../../support/log-process.js';
import { figure } from '../report.js';

const SCRIPT = join(import.meta.dirname, '../recorded-run.js');
const CALLS = 100_000;

export function recorder({ report }) {
  const [appended, written, recorded] = ['appendFile', 'write', 'recorder'].map(measure);
  const against = (baseline, { callMicros }) =>
    report.ratio(`Recording a 1 kB call against ${baseline}`, recorded.callMicros, callMicros, ' µs');
  against('`JSON.stringify` and `appendFileSync`', appended);
  against('`JSON.stringify` and a write to an open file', written);
  report.value('Recording and sealing 100,000 calls: memory', ' MB', recorded.megabytes);
  report.row('Recording 100,000 calls of 1 kB', {
    'µs a call': figure(recorded.callMicros),
    'Sealing, µs a call': figure(recorded.sealMicros),
    'Peak memory (MB)': figure(recorded.megabytes),
  });
}

function measure(way) {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-bench-'));
  try {
    return JSON.parse(
      execFileSync(process.execPath, [SCRIPT, way, folder, `${CALLS}`], {
        env: cleanEnvironment(),
        encoding: 'utf8',
      }),
    );
  } finally {
    rmSync(folder, { recursive: true });
  }
}
