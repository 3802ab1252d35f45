import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ServiceProcess } from './log-process.js';

/**
 * Starts the built `holdfast witness` for the logs of the trust file at the path `logs`. It has a log process's
 * `url`, `dataFolder`, `stop()`, `kill()`, `start()`, `restart()` and `remove()`.
 */
export function startWitness({ logs, dataFolder, port = 0, name, keyType, env = {}, flags = [], program }) {
  const command = ['witness', '--logs', logs];
  if (name) command.push('--name', name);
  if (keyType) command.push('--key-type', keyType);
  return new WitnessProcess({ program, command, dataFolder, port, env, flags }).startOrRemove();
}

class WitnessProcess extends ServiceProcess {
  get vkey() {
    const path = join(this.dataFolder, 'witness.vkey');
    return existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined;
  }

  /** `witness <name> <vkey> <url>`, with no line end. `name` is what the trust file's quorum calls it. */
  trustLine(name) {
    return `witness ${name} ${this.vkey} ${this.url}`;
  }
}
