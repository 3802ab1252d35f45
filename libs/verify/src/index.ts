export * from './demands.js';
export * from './errors.js';
export * from './time.js';
export * from './verdict.js';
export * from './verify.js';
