import { parse, type ConnectionOptions } from 'pg-connection-string';
import { StartupError } from '#service';
import type { SecretFile } from '../secret-file.js';
import type { ServerConfig } from './client.js';

const SSL_MODES = ['disable', 'prefer', 'require', 'verify-ca', 'verify-full', 'no-verify'];

/** Where and how to connect. The URL is parsed here, once, so that it cannot override what each pool sets. */
export function serverAddress(url: string, passwordFile?: SecretFile): ServerConfig {
  const address = parseUrl(url.trim().replace(/^postgres(ql)?:/i, (scheme) => scheme.toLowerCase()));
  if (typeof address.ssl === 'string' || !SSL_MODES.includes((address.sslmode ?? 'disable') as string)) {
    throw malformed('asks for an unknown kind of TLS. Write sslmode=verify-full, or sslmode=disable.');
  }
  const config = { ...address, ...channelBinding(address) } as ServerConfig;
  if (passwordFile === undefined) return config;
  if (address.password) {
    throw new StartupError(
      'invalid_configuration',
      'DATABASE_URL holds a password, and DATABASE_PASSWORD_FILE is set too; give only one',
    );
  }
  passwordFile.read();
  // Read for each new connection, so that the password can change without a restart.
  return { ...config, password: () => passwordFile.read() };
}

/** libpq's setting, of which pg reads neither form. */
function channelBinding(address: ConnectionOptions): ServerConfig {
  const inUrl = address.channel_binding as string | undefined;
  const mode = (inUrl ?? (process.env.PGCHANNELBINDING || undefined))?.trim().toLowerCase();
  if (mode === undefined) return {};
  if (!['disable', 'prefer', 'require'].includes(mode)) {
    const modes = 'must be require, prefer or disable.';
    throw inUrl === undefined
      ? new StartupError('invalid_configuration', `PGCHANNELBINDING ${modes}`)
      : malformed(`has an unknown channel_binding: it ${modes}`);
  }
  return { enableChannelBinding: mode !== 'disable', requireChannelBinding: mode === 'require' };
}

function parseUrl(url: string): ConnectionOptions {
  // Neither the URL nor a parser's complaint about it is repeated: either may hold the password.
  const notAUrl = malformed(
    'is not a Postgres URL. Write it as postgres://user:password@host:5432/database, and percent-encode any / ? # or @ in the user, password or database name.',
  );
  // With a bare / ? or # in a password, its pieces would be taken for the port and the database, and shown.
  if (!/^postgres(ql)?:\/\//.test(url) || /:\/\/[^/?#@]*:[^/?#@]*[/?#].*@/.test(url)) throw notAUrl;
  try {
    return parse(withPlainTls(url));
  } catch (error) {
    const { path, code, message } = error as NodeJS.ErrnoException;
    if (message.includes('sslrootcert')) throw malformed('has sslmode=verify-ca, which needs sslrootcert.');
    if (code === 'EISDIR') throw malformed('names a folder as a certificate or key. Name the file.');
    if (path === undefined) throw notAUrl;
    throw malformed(`names the file ${path}, which cannot be read (${code}). Correct the path.`);
  }
}

function withPlainTls(url: string): string {
  const spelled = url
    .replace(/(?<=[?&])sslmode=[^&]*/gi, (setting) => setting.toLowerCase())
    // libpq's word for the public authorities, which pg would take for a file.
    .replace(/(?<=[?&])sslrootcert=system(?=&|$)/, 'sslmode=verify-full');
  if (/[?&]uselibpqcompat=true(&|$)/.test(spelled)) return spelled;
  // pg 8 verifies in full under these too, but prints a warning that pg 9 will not.
  return spelled.replace(/(?<=[?&]sslmode=)(prefer|require|verify-ca)(?=&|$)/g, 'verify-full');
}

function malformed(cause: string): StartupError {
  return new StartupError('database_url_malformed', `DATABASE_URL ${cause}`);
}
