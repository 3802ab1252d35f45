import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export const hiddenVectors = JSON.parse(
  readFileSync(join(import.meta.dirname, '../../docs/reference/hidden-vectors.json'), 'utf8'),
);

/** The texts of the vectors' bundle, by name, with these openings. */
export function filesWithOpenings(text) {
  return { ...hiddenVectors.bundle.files, ...(text !== null && { 'hidden_values.jsonl': text }) };
}
