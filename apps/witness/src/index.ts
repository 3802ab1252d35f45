export type { WitnessFlags } from './startup/config.js';
export { startWitness, type RunningWitness } from './startup/start-witness.js';
export { readLogs } from './startup/log-list.js';
