import { ServiceProcess } from './log-process.js';

/**
 * Starts the built `holdfast collect`. With `log`, a log process, it anchors there. Without `out` it makes a folder,
 * which `remove()` deletes. It has a log process's `url`, `stdout`, `stderr`, `stop()`, `kill()`, `start()` and
 * `restart()`, and a restart keeps its port.
 */
export function startCollector({ out, log, port = 0, env = {}, flags = [], program } = {}) {
  const options = { program, command: ['collect'], folderFlag: '--out', dataFolder: out, port, flags };
  return new CollectorProcess({ ...options, env: { ...log?.env, ...env } }).startOrRemove();
}

class CollectorProcess extends ServiceProcess {
  get out() {
    return this.dataFolder;
  }
}
