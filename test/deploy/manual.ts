import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PROJECT } from '../support/shell.js';

/** The shell blocks under a heading of a guide. */
export function commandsUnder(heading, guide = 'deploying') {
  const sections = readFileSync(join(PROJECT, `docs/guides/${guide}.md`), 'utf8').split('\n## ');
  const section = sections.find((text) => text.startsWith(`${heading}\n`));
  return [...section.matchAll(/^```sh\n(.*?)^```/gms)].map((block) => block[1]);
}

/** From what `holdfast recorder add` printed. */
export const tokenIn = (output) => /holdfast_[\w-]{20,}/.exec(output)[0];
