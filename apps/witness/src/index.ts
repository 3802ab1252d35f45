export type { WitnessFlags } from './startup/config.js';
export { startWitness } from './startup/start-witness.js';
export { readLogs } from './startup/log-list.js';
