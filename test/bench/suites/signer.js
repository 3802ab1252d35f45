import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { writeSignerModule } from '../../support/signer-module.js';
import { startHoldfast } from '../systems/holdfast.js';

const DELAY_MS = 10;

export async function signer(bench) {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-signer-'));
  bench.defer(() => rmSync(folder, { recursive: true }));
  const { flags } = writeSignerModule(folder, { delayMs: DELAY_MS });
  const [local, remote] = await bench.compare('1,024 clients', { clients: 1024 }, [
    { start: () => startHoldfast(bench, { name: 'Holdfast, key file' }) },
    { start: () => startHoldfast(bench, { name: `Holdfast, signer of ${DELAY_MS} ms`, flags }) },
  ]);
  bench.report.compared(
    `1,024 clients: rate with a signer of ${DELAY_MS} ms against a key file`,
    remote,
    local,
    'rate',
  );
}
