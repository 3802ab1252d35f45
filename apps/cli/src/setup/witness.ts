import type { WitnessFlags } from '#witness';
import { finish, type OutputOptions } from '../output/print.js';
import { nextStopSignal, shortPath } from './serve.js';

export interface WitnessOptions extends OutputOptions, WitnessFlags {
  readonly logs: readonly string[];
}

export async function witness({ json, logs: paths, ...flags }: WitnessOptions): Promise<void> {
  const stopRequested = nextStopSignal();
  const { readLogs, startWitness } = await import('#witness');
  const running = await startWitness(paths.flatMap(readLogs), flags);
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
