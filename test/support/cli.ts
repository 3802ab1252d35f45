import { execFile } from 'node:child_process';
import { cleanEnvironment, HOLDFAST_BIN } from './log-process.js';
import { temporaryFolder } from './temporary-folder.js';

export { HOLDFAST_BIN, temporaryFolder };

/**
 * Runs the built program, by default in an empty folder, with none of the developer's settings.
 * Resolves whatever the exit status is. `json` parses stdout when it is read.
 */
export function holdfast(args, { env = {}, cwd = temporaryFolder(), input = '', timeout = 200_000 } = {}) {
  return new Promise((resolve, reject) => {
    const options = { env: cleanEnvironment(env), cwd, timeout, killSignal: 'SIGKILL', maxBuffer: 2 ** 28 };
    const child = execFile(process.execPath, [HOLDFAST_BIN, ...args], options, (error, stdout, stderr) => {
      if (error && typeof error.code !== 'number') return reject(error);
      const result = { status: error?.code ?? 0, stdout, stderr };
      resolve(Object.defineProperty(result, 'json', { get: () => JSON.parse(stdout) }));
    });
    // The program may exit without reading its input.
    child.stdin.on('error', () => {}).end(input);
  });
}
