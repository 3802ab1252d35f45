import { createRequire } from 'node:module';
import { dirname } from 'node:path';

// The package refers to itself by name, which works from source and from dist alike.
const MANIFEST = 'holdfast/package.json';

export function packageFolder(): string {
  return dirname(createRequire(import.meta.url).resolve(MANIFEST));
}

export function packageManifest(): { readonly version: string; readonly description: string } {
  return createRequire(import.meta.url)(MANIFEST) as ReturnType<typeof packageManifest>;
}
