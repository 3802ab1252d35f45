export type { CollectorFlags } from './startup/read-settings.js';
export { startCollector } from './startup/start-collector.js';
