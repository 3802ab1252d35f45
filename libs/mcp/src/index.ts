export { recoverKilledRuns, type Recovery } from './run-folder.js';
export { McpSession } from './session.js';
