import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { PROJECT } from '../../support/shell.js';
import { commands, MANUAL } from './manual.js';

it('has a test for each block of commands', () => {
  const tests = readdirSync(import.meta.dirname).map((name) =>
    readFileSync(join(import.meta.dirname, name), 'utf8'),
  );
  const used = new Set(tests.join('').match(/(?<=\bcommands\.)\w+/g));
  expect(Object.keys(commands).filter((name) => !used.has(name))).toEqual([]);
});

it('has each heading that a message or the page itself points to', () => {
  const headings = MANUAL.match(/(?<=^#+ ).*/gm).map((text) =>
    text.toLowerCase().replace('?', '').replaceAll(' ', '-'),
  );
  const source = readFileSync(join(PROJECT, 'libs/service/src/runbook.ts'), 'utf8');
  const targets = [...source.match(/(?<=\| ')[\w-]+/g), ...MANUAL.match(/(?<=\]\(#)[\w-]+/g)];
  expect(targets.filter((target) => !headings.includes(target))).toEqual([]);
});
