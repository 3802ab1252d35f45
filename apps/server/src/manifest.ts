import { createRequire } from 'node:module';
import { dirname } from 'node:path';

// The package refers to itself by name, which holds from source and from dist alike.
const load = createRequire(import.meta.url);

export const PACKAGE_FOLDER = dirname(load.resolve('holdfast/package.json'));

export const manifest = load('holdfast/package.json') as {
  readonly version: string;
  readonly description: string;
};
