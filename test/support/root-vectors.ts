import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export const vectors = JSON.parse(
  readFileSync(join(import.meta.dirname, '../../docs/reference/root-vectors.json'), 'utf8'),
);

/** The texts of a bundle's files, by name, after one of `vectors.edits`. */
export function editedFiles({ bundle, file, find, replace }) {
  const { files } = vectors.bundles.find(({ name }) => name === bundle);
  if (!files[file].includes(find)) throw new Error(`${file} of ${bundle} does not hold ${find}`);
  return { ...files, [file]: files[file].replace(find, () => replace) };
}
