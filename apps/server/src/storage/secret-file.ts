import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { BundleError } from '#bundle';
import { readRegularFile } from '#bundle/node';
import { StartupError, type Environment } from '#service';

const MAX_SECRET_BYTES = 64 * 1024;

/** A file that holds a secret. It is read afresh each time, so it may be replaced under a running server. */
export class SecretFile {
  /** @param name what messages call it. */
  constructor(
    readonly path: string,
    readonly name = path,
  ) {}

  /** Messages name the variable and never its value, which by mistake may be the secret itself. */
  static namedBy(env: Environment, variable: string): SecretFile | undefined {
    const path = env[variable]?.trim();
    return path ? new SecretFile(resolve(path), `the file in ${variable}`) : undefined;
  }

  /** A variable names it, so it is the operator's to provide, and may be a read-only mount. */
  get isProvided(): boolean {
    return this.name !== this.path;
  }

  get exists(): boolean {
    return existsSync(this.path);
  }

  /** Less a byte order mark and the line ends after the text. Spaces stay: a password may end in one. */
  read(): string {
    const text = new TextDecoder().decode(this.bytes()).replace(/[\r\n]+$/, '');
    if (text.trim() === '') throw unusable(`${this.name} is empty`);
    if (text.includes('\0')) throw unusable(`${this.name} looks like UTF-16; save it as UTF-8`);
    return text;
  }

  private bytes(): Buffer {
    try {
      const bytes = readRegularFile(this.path, { name: this.name, maxBytes: MAX_SECRET_BYTES });
      if (bytes !== undefined) return bytes;
    } catch (error) {
      throw error instanceof BundleError ? unusable(error.message) : error;
    }
    throw unusable(`${this.name} does not exist; check its path, and that it is mounted`);
  }
}

function unusable(message: string): StartupError {
  return new StartupError('invalid_configuration', message);
}
