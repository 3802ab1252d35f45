import { chmodSync, cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { isNotInstalled } from '../support/example-packages.js';
import { PROJECT } from '../support/shell.js';
import { temporaryFolder } from '../support/temporary-folder.js';

const lastStage = readFileSync(join(PROJECT, 'deploy/Dockerfile'), 'utf8')
  .replace(/^ *#.*\n/gm, '')
  .replaceAll('\\\n', '')
  .split(/^FROM .*$/m)
  .at(-1);

const instructions = (name) =>
  [...lastStage.matchAll(new RegExp(`^${name} (.*)`, 'gm'))].map((line) => line[1]);
const [, program] = /ln -s (\S+) \/usr\/local\/bin\/holdfast/.exec(lastStage);
const inProject = (path) => relative('/opt/holdfast', path);

/** What the Dockerfile's last stage says. */
export const image = {
  user: instructions('USER')[0],
  entrypoint: JSON.parse(instructions('ENTRYPOINT')[0]),
  env: Object.fromEntries(
    instructions('ENV').flatMap((line) => line.split(' ').map((pair) => pair.split('='))),
  ),
  /** The folders that its user owns. */
  writable: /install -d .* 0700 (.*)/.exec(lastStage)[1].split(' '),
  copies: instructions('COPY').flatMap((line) => {
    const [, ...sources] = line.split(' ');
    const target = sources.pop();
    return sources.map((source) => ({
      from: inProject(source),
      to: target.endsWith('/') ? join(target, basename(source)) : target,
    }));
  }),
};

/** Lays out the image's files from this clone's build, and returns the folder that holds `holdfast`. */
export function unpackImage() {
  const root = temporaryFolder();
  chmodSync(root, 0o755);
  for (const { from, to } of image.copies) {
    if (from === 'node_modules') symlinkSync(join(PROJECT, from), join(root, to));
    else cpSync(join(PROJECT, from), join(root, to), { recursive: true, filter: isNotInstalled });
  }
  const link = join(root, 'bin/holdfast');
  mkdirSync(dirname(link));
  symlinkSync(join(root, inProject(program)), link);
  return dirname(link);
}
