import { resolve } from 'node:path';
import { z } from 'zod';
import { quote } from '#tlog';
import { StartupError } from './startup-error.js';

/** As typed on the command line. Each wins over its environment variable. */
export interface ServerFlags {
  readonly data?: string;
  readonly port?: string;
  readonly host?: string;
  readonly origin?: string;
  readonly publicUrl?: string;
  readonly readOnly?: boolean;
  readonly selfAuditInterval?: string;
}

export type Environment = Readonly<Record<string, string | undefined>>;

/** Keeps a signed checkpoint within one disk sector, which the rollback guard relies on. */
const MAX_ORIGIN_LENGTH = 128;

const portSchema = z
  .string()
  .refine((text) => /^\d+$/.test(text) && Number(text) <= 65535, 'must be a number from 0 to 65535')
  .transform(Number);

const secondsSchema = z
  .string()
  .refine(
    (text) => /^\d{1,8}$/.test(text) && Number(text) > 0,
    'must be a whole number of seconds, from 1 to 99999999',
  )
  .transform((text) => Number(text) * 1000);

const hostSchema = z.string().regex(/^[\w.:%-]+$/, 'must be a host name or an IP address');

const originSchema = z
  .string()
  .max(MAX_ORIGIN_LENGTH, `must be at most ${MAX_ORIGIN_LENGTH} characters`)
  .regex(/^[!-*,-~]+$/, 'must be ASCII with no space and no +, like log.example.com/agents');

const publicUrlSchema = z
  .url({ protocol: /^https?$/, error: 'must be an http:// or https:// URL' })
  .transform((text) => new URL(text))
  .refine((url) => url.href === url.origin + url.pathname, 'must have no password, query or fragment')
  .transform((url) => url.href.replace(/\/+$/, ''));

export class Config {
  readonly dataFolder: string;
  readonly databaseUrl: string | undefined;
  readonly port: number;
  readonly host: string;
  readonly origin: string | undefined;
  /** Where clients reach the log, if not at the address it listens on. */
  readonly publicUrl: string | undefined;
  readonly readOnly: boolean;
  /** Between passes of the self-audit, if that is not to follow the log's size. */
  readonly selfAuditIntervalMs: number | undefined;

  constructor(flags: ServerFlags, env: Environment) {
    const setting = <Value>(
      name: string,
      flag: string | undefined,
      schema: z.ZodType<Value>,
    ): Value | undefined => {
      const variable = `HOLDFAST_${name.toUpperCase().replaceAll('-', '_')}`;
      const text = flag?.trim() ?? (env[variable]?.trim() || undefined);
      const parsed = schema.optional().safeParse(text);
      if (parsed.success) return parsed.data;
      const source = flag === undefined ? variable : `--${name}`;
      const shown = text?.includes('@') ? '' : `, not ${quote(text ?? '')}`;
      throw new StartupError('invalid_configuration', `${source} ${parsed.error.issues[0]!.message}${shown}`);
    };

    this.dataFolder = resolve(
      setting('data', flags.data, z.string().min(1, 'must name a folder')) ?? 'holdfast-data',
    );
    this.databaseUrl = env.DATABASE_URL?.trim() || undefined;
    this.port = setting('port', flags.port, portSchema) ?? 6962;
    this.host = setting('host', flags.host, hostSchema) ?? '127.0.0.1';
    this.origin = setting('origin', flags.origin, originSchema);
    this.publicUrl = setting('public-url', flags.publicUrl, publicUrlSchema);
    this.readOnly = flags.readOnly ?? false;
    this.selfAuditIntervalMs = setting('self-audit-interval', flags.selfAuditInterval, secondsSchema);
  }

  /** The URL at which this machine reaches the server. */
  localUrl(port: number = this.port): string {
    const host = { '0.0.0.0': '127.0.0.1', '::': '::1' }[this.host] ?? this.host;
    return `http://${host.includes(':') ? `[${host}]` : host}:${port}`;
  }
}
