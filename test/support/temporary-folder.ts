import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const folders = [];

export function removeTemporaryFolders() {
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}

/** An empty folder that is removed when the test file ends. */
export function temporaryFolder(parent = tmpdir()) {
  const folder = realpathSync(mkdtempSync(join(parent, 'holdfast-test-')));
  folders.push(folder);
  return folder;
}
