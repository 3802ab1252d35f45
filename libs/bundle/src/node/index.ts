export * from './find-bundles.js';
export * from './folder.js';
export { readRegularFile } from './read-file.js';
export { notFound } from './system-error.js';
