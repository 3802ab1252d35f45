import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { PROJECT } from '../support/shell.js';

const docs = readdirSync(join(PROJECT, 'docs'), { recursive: true, encoding: 'utf8' }).filter((name) =>
  name.endsWith('.md'),
);
const pages = ['README.md', ...docs.map((name) => `docs/${name}`)];

const prose = (page) => readFileSync(join(PROJECT, page), 'utf8').replaceAll(/^```.*?^```$/gms, '');
const linksOf = (page) => [...prose(page).matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, link]) => link);

/** As GitHub names them. */
const anchorsOf = (page) =>
  [...prose(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

it.each(pages)('every link in %s leads somewhere', (page) => {
  const broken = linksOf(page).filter((link) => {
    const [file, anchor] = link.split('#');
    const target = file === '' ? page : join(dirname(page), file);
    return (
      !existsSync(join(PROJECT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor))
    );
  });
  expect(broken).toEqual([]);
});

it('the README leads to every page', () => {
  expect(linksOf('README.md')).toEqual(expect.arrayContaining(pages.slice(1)));
});
