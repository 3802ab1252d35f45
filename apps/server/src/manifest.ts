import { createRequire } from 'node:module';

export const manifest = createRequire(import.meta.url)('holdfast/package.json') as {
  readonly version: string;
  readonly description: string;
};
