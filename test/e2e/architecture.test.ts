import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { PROJECT } from '../support/shell.js';

const SERVER = join(PROJECT, 'apps/server/src');
const RECORDER = join(PROJECT, 'libs/recorder/src');
const page = readFileSync(join(PROJECT, 'docs/architecture.md'), 'utf8');

it('names only files that exist', () => {
  const named = page.match(/(?<=`)[\w/-]+\/[\w.-]+\.ts(?=`)/g);
  expect(named.length).toBeGreaterThan(8);
  expect(
    named.filter((path) => ![SERVER, RECORDER, PROJECT].some((from) => existsSync(join(from, path)))),
  ).toEqual([]);
});

it('gives each library and each folder of the server a row, and a place in the order that the linter checks', () => {
  const { overrides } = JSON.parse(readFileSync(join(PROJECT, '.oxlintrc.json'), 'utf8'));
  const ordered = overrides.flatMap(({ files }) => files.join().match(/\w+/g));
  const folders = [...readdirSync(join(PROJECT, 'libs')), ...readdirSync(SERVER)];
  const isListed = (name) => new RegExp(`^\\| \`(libs/)?${name}\``, 'm').test(page) && ordered.includes(name);
  expect(folders.filter((name) => !isListed(name))).toEqual(['index.ts']);
});
