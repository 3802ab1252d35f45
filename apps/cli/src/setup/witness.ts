import type { WitnessFlags } from '#witness';
import { finish, type OutputOptions } from '../output.js';
import { readTrustFile } from '../trust-file.js';
import { nextStopSignal, shortPath } from './serve.js';

export interface WitnessOptions extends OutputOptions, WitnessFlags {
  readonly logs: string;
}

export async function witness({ json, logs: trustPath, ...flags }: WitnessOptions): Promise<void> {
  const trust = readTrustFile(trustPath);
  const stopRequested = nextStopSignal();
  const { startWitness } = await import('#witness');
  const running = await startWitness(trust.logs, flags);
  const { url, name, vkey, dataFolder, created, logs } = running;
  const trustLine = `witness ${name} ${vkey} ${url}`;
  const lines = [
    `The witness is listening on ${url}`,
    `  name   ${name}${created ? ' (new)' : ''}`,
    `  data   ${shortPath(dataFolder)}`,
    ...logs.map(
      ({ origin, size }) =>
        `  log    ${origin} (${size === undefined ? 'nothing cosigned yet' : `size ${size}`})`,
    ),
    '',
    'Its line for a trust file, with the URL at which the log reaches it:',
    '',
    trustLine,
  ];
  finish({ json: { url, name, vkey, trustLine, dataFolder, created, logs }, lines }, { json });
  await stopRequested;
  await running.close();
}
