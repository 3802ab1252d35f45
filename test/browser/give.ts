// Gives files to a page, as a user does. Firefox's WebDriver can neither drag nor name a folder, so there the files
// are the real ones on the disk, but a script tells the page which folders they lie in.
import { readdirSync, statSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { inject } from 'vitest';

const native = inject('browser') === 'chromium';

/** Through the button "Choose a <what>". */
export async function choose(page, what, path) {
  const input = page.getByLabel(`Choose a ${what}`);
  if (native || what !== 'folder') return input.setInputFiles(path);
  await input.evaluate(
    (input, files) => {
      Object.defineProperty(input, 'files', { value: files, configurable: true });
      input.dispatchEvent(new Event('change'));
      delete input.files;
    },
    await filesUnder(page, [path]),
  );
}

/** Files and folders, all at once. */
export async function drop(page, ...paths) {
  if (!native) return page.evaluate(dropByScript, await filesUnder(page, paths));
  const session = await page.context().newCDPSession(page);
  const data = { items: [], files: paths, dragOperationsMask: 1 };
  for (const type of ['dragEnter', 'dragOver', 'drop']) {
    await session.send('Input.dispatchDragEvent', { type, x: 100, y: 300, data });
  }
}

function dropByScript(files) {
  const entriesOf = (files, depth) =>
    Array.from(
      Map.groupBy(files, (file) => file.webkitRelativePath.split('/')[depth]),
      ([name, within]) => {
        const isFile = within[0].webkitRelativePath.split('/').length === depth + 1;
        if (isFile) return { name, isFile, file: (done) => done(within[0]) };
        const batches = [entriesOf(within, depth + 1)];
        return { name, isFile, createReader: () => ({ readEntries: (done) => done(batches.pop() ?? []) }) };
      },
    );
  const items = entriesOf(files, 0).map((entry) => ({
    kind: 'file',
    webkitGetAsEntry: () => entry,
    getAsFile: () => null,
  }));
  dispatchEvent(Object.assign(new Event('drop'), { dataTransfer: { types: ['Files'], items } }));
}

/** A handle to the page's `File` for each. */
async function filesUnder(page, paths) {
  const found = paths.flatMap((top) => {
    if (!statSync(top).isDirectory()) return [[top, basename(top)]];
    return readdirSync(top, { recursive: true })
      .map((path) => join(top, path))
      .filter((path) => statSync(path).isFile())
      .map((path) => [path, relative(dirname(top), path)]);
  });
  const input = await page.evaluateHandle(() =>
    document.body.appendChild(
      Object.assign(document.createElement('input'), { type: 'file', multiple: true }),
    ),
  );
  await input.setInputFiles(found.map(([path]) => path));
  return input.evaluateHandle(
    (input, names) => {
      input.remove();
      return Array.from(input.files, (file, i) =>
        Object.defineProperty(file, 'webkitRelativePath', { value: names[i] }),
      );
    },
    found.map(([, name]) => name),
  );
}
