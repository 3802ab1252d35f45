export * from './public.js';
export { checkRecorderName } from './admin-client.js';
export { HttpLogFiles } from './http-log-files.js';
export { checkRunName } from './submission.js';
export { asFailure } from './errors.js';
export { exchange, ExchangeError, exchangeWithRetries, type Reply } from './exchange.js';
export { isLoopback, normaliseLogUrl } from './url.js';
export { withJitter } from './retry.js';
