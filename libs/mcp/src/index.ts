export { remoteAddress, type RemoteAddress } from './remote/address.js';
export { recoverKilledRuns, type Recovery, type StartedRun } from './run-folder.js';
export { McpSession } from './session.js';
