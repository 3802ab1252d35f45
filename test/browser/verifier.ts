// What the tests of the verifier's page share.
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Uint8ArrayReader, Uint8ArrayWriter, ZipWriter } from '@zip.js/zip.js';
import { expect } from 'vitest';
import { writeFiles } from '../support/log-files.js';
import { MemoryLog } from '../support/memory-log.js';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { choose, expectText, panel } from './browser.ts';
import { DROPPABLE } from './droppable.js';

export const OFFLINE_VERIFIER = pathToFileURL(join(import.meta.dirname, '../../dist/web/verifier.html')).href;

export async function expectVerdict(page, text) {
  await expectText(panel(page, 'Verdict'), text);
  // There is no command line here.
  expect(await page.getByRole('main').innerText()).not.toMatch(/--[a-z]/);
}

export const textbox = (page, name) => page.getByRole('textbox', { name, exact: true });

export async function demand(page, name, value) {
  await textbox(page, name).fill(value);
  await page.keyboard.press('Enter');
}

export const chooseFiles = (page, ...paths) => choose(page, 'zip or receipt', paths);

/** Writes `<folder>.zip`, which holds that folder. */
export async function zipOf(folder) {
  const writer = new ZipWriter(new Uint8ArrayWriter(), { useWebWorkers: false });
  for (const path of readdirSync(folder, { recursive: true }).map((name) => join(folder, name))) {
    if (statSync(path).isFile())
      await writer.add(relative(dirname(folder), path), new Uint8ArrayReader(readFileSync(path)));
  }
  writeFileSync(`${folder}.zip`, await writer.close());
  return `${folder}.zip`;
}

/** The offline verifier, trusting a log in memory. `seal(path, bundle)` writes a bundle and its receipt. */
export async function offlineScene(open, options?) {
  const [log, top] = [new MemoryLog(), temporaryFolder(DROPPABLE)];
  writeFileSync(join(top, 'trust.txt'), log.trustText());
  const page = await open(OFFLINE_VERIFIER, options);
  await choose(page, 'trust file', join(top, 'trust.txt'));
  const seal = (path, { root, manifestHash: manifest, files }) => {
    const index = log.append({ recorder: 'ci', run: basename(path), root, manifest });
    const folder = join(top, path);
    writeFiles(folder, files);
    writeFileSync(`${folder}.tlog-proof`, log.receiptText(index));
    return [folder, `${folder}.tlog-proof`];
  };
  return { page, top, seal };
}

/** Keeps each line of progress in the page's `progress`, however briefly it shows. */
export function watchProgress(page) {
  return page.evaluate(() => {
    window.progress = [];
    const note = () => window.progress.push(document.querySelector('.working .hint')?.textContent);
    new MutationObserver(note).observe(document.body, {
      subtree: true,
      childList: true,
      characterData: true,
    });
  });
}
