export { findBundles } from './find-bundles.js';
export { folderFiles } from './folder.js';
