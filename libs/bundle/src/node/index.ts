export * from './disk-folder.js';
export { needsFolder, notFound, readRegularFile } from './file-system.js';
export * from './find-bundles.js';
export * from './folder.js';
export * from './named-file.js';
export * from './piped-zip.js';
