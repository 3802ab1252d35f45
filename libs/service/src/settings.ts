import { z } from 'zod';
import { quote } from '#tlog';
import { StartupError } from './startup-error.js';

export type Environment = Readonly<Record<string, string | undefined>>;

export const portSchema = z
  .string()
  .refine((text) => /^\d+$/.test(text) && Number(text) <= 65535, 'must be a number from 0 to 65535')
  .transform(Number);

export const hostSchema = z.string().regex(/^[\w.:%-]+$/, 'must be a host name or an IP address');

export const folderSchema = z.string().min(1, 'must name a folder');

export type SettingReader = <Value>(
  name: string,
  flag: string | undefined,
  schema: z.ZodType<Value>,
) => Value | undefined;

/** Reads the flag `--some-name`, else the variable `<prefix>SOME_NAME`. */
export function settingReader(env: Environment, prefix: string): SettingReader {
  return (name, flag, schema) => {
    const variable = prefix + name.toUpperCase().replaceAll('-', '_');
    const text = flag?.trim() ?? (env[variable]?.trim() || undefined);
    const parsed = schema.optional().safeParse(text);
    if (parsed.success) return parsed.data;
    const source = flag === undefined ? variable : `--${name}`;
    const shown = text?.includes('@') ? '' : `, not ${quote(text ?? '')}`;
    throw new StartupError('invalid_configuration', `${source} ${parsed.error.issues[0]!.message}${shown}`);
  };
}
