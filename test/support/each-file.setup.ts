// Runs before each test file. Files share a process, and so its modules: each must leave it as it was.
import { afterAll, vi } from 'vitest';
import { removeTemporaryFolders } from './temporary-folder.js';

// Registered first, so it runs after the file's own hooks.
afterAll(() => {
  vi.useRealTimers().restoreAllMocks().unstubAllEnvs().unstubAllGlobals();
  removeTemporaryFolders();
});
