import { writeFileSync } from 'node:fs';

/** Writes the file for `serve --witnesses`, and gives that flag. `witnesses` are by name; `threshold` must cosign. */
export function witnessFlags(path, witnesses, threshold = 'all') {
  const lines = Object.entries(witnesses).map(([name, witness]) => witness.trustLine(name));
  const group = `group enough ${threshold} ${Object.keys(witnesses).join(' ')}`;
  writeFileSync(path, [...lines, group, 'quorum enough', ''].join('\n'));
  return ['--witnesses', path];
}
