import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import {
  formatVerifierKey,
  generateSignerKey,
  parseSignerKey,
  parseTrustFile,
  verifyCheckpoint,
} from '#tlog';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { startWitness } from '../support/witness-process.js';
import { lastCosigned, post } from '../support/witness-requests.ts';
import { peer } from './programs.js';

it.each(['ed25519', 'ml-dsa-44'])(
  'a Tessera log gets %s cosignatures from holdfast witness',
  async (keyType) => {
    const origin = 'tessera.example/log';
    const secret = generateSignerKey(origin);
    const logLine = `log ${formatVerifierKey(parseSignerKey(secret))}`;
    const logs = join(temporaryFolder(), 'logs.txt');
    writeFileSync(logs, `${logLine}\nquorum none\n`);
    const witness = await startWitness({ logs, keyType });
    onTestFinished(() => witness.remove());
    const trust = parseTrustFile(`${logLine}\n${witness.trustLine('w')}\nquorum w\n`);
    const log = { folder: temporaryFolder(), secret, witness: witness.vkey, witnessUrl: witness.url };

    const checkpoints = await peer('tessera-log', { ...log, batches: [1, 6, 300] });
    expect(checkpoints.map((note) => verifyCheckpoint(note, trust).size)).toEqual([1, 7, 307]);
    expect(verifyCheckpoint(await lastCosigned(witness, { origin }), trust).size).toBe(307);

    // A second witness has seen less than Tessera supposes, so Tessera must follow its 409.
    const late = await startWitness({ logs, keyType });
    onTestFinished(() => late.remove());
    expect((await post(late, `old 0\n\n${checkpoints[1]}`)).status).toBe(200);
    const [next] = await peer('tessera-log', {
      ...log,
      witness: late.vkey,
      witnessUrl: late.url,
      batches: [1],
    });
    expect(
      verifyCheckpoint(next, parseTrustFile(`${logLine}\n${late.trustLine('w')}\nquorum w\n`)).size,
    ).toBe(308);
  },
);
