export type { ServerFlags } from './config.js';
export { moveLog } from './move/move-log.js';
export { initLog, migrateDatabase, type NewLog } from './set-up.js';
export { startServer, type RunningServer } from './start-server.js';
export { StartupError } from '#service';
