import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { PROJECT } from '../support/shell.js';
import { image } from './image.js';

const read = (path) => readFileSync(join(PROJECT, path), 'utf8');

describe('the image', () => {
  const copied = image.copies.map(({ from }) => from);
  const [first, ...admitted] = read('.dockerignore').match(/^[^#\n].*/gm);

  it('holds all that the package does, but for the manual and the files that deploy it', () => {
    const { files } = JSON.parse(read('package.json'));
    expect(files.filter((name) => !name.startsWith('!') && !copied.includes(name))).toEqual([
      'deploy',
      'docs',
      'docker-compose.yml',
    ]);
  });

  it('is built from listed files alone, which include all that it copies', () => {
    expect(first).toBe('*');
    expect(copied.filter((name) => !admitted.includes(`!${name}`))).toEqual(['node_modules', 'dist']);
  });

  it('runs as a numbered user other than root', () => {
    expect(image.user).toMatch(/^[1-9]\d*:[1-9]\d*$/);
  });
});
