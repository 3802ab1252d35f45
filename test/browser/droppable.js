import { tmpdir } from 'node:os';

/** Where to put what is dropped. Chromium gives a page no handle to a file under /dev, where .ci/run keeps temporary files. */
export const DROPPABLE = tmpdir().startsWith('/dev/') ? '/tmp' : tmpdir();
