import type { LogOptions, RunOptions } from '#recorder';
import { quote } from '#tlog';
import { recorderSettings, type RecorderClientOptions } from '../flags/credentials.js';
import { chosenLogUrl } from '../flags/log-url.js';
import { fromEnvironment } from '../flags/options.js';
import { requireTrust, type TrustOptions } from '../flags/trust-file.js';
import { CliError } from '../output/failure.js';

export interface RecordFlags
  extends RecorderClientOptions, TrustOptions, Pick<RunOptions, 'out' | 'policy' | 'replay' | 'marks'> {
  readonly run?: string;
  readonly runPrefix?: string;
  readonly label?: readonly string[];
  readonly secretFromEnv?: readonly string[];
}

/** A trust file alone is the setting of one who verifies. A replay has its original's root, so it is anchored only on request. */
export function chooseLog(flags: RecordFlags): LogOptions | false {
  const named = (flags.run ?? flags.runPrefix) !== undefined;
  const demanded = (flags.log ?? flags.trust ?? flags.key) !== undefined || flags.marks !== 'background';
  const credential = ['HOLDFAST_TOKEN', 'HOLDFAST_TOKEN_FILE', 'HOLDFAST_KEY'].find((name) =>
    fromEnvironment(name),
  );
  const hint = credential ?? chosenLogUrl(flags) ?? fromEnvironment('HOLDFAST_TRUST');
  const implied = named ? hint !== undefined : credential !== undefined && flags.replay === undefined;
  return (demanded || implied) && recorderSettings(flags, requireTrust(flags));
}

export function secretsOf({ secretFromEnv = [] }: RecordFlags): string[] {
  return secretFromEnv.map((given) => {
    const name = given.trim();
    const secret = fromEnvironment(name);
    if (secret !== undefined) return secret;
    // A shell may have put the secret itself here, and then it is not shown.
    const isValue = Object.values(process.env).some((value) => value?.trim() === name);
    if (isValue || !/^[a-z_]\w*$/i.test(name))
      throw new CliError(
        'usage',
        "--secret-from-env takes a variable's name, such as API_KEY, with no $ and no value",
      );
    throw new CliError(
      'usage',
      `--secret-from-env: the variable ${name} is ${name in process.env ? 'empty' : 'not set'}; ` +
        'an MCP client passes on only a few, so set it under "env" in the configuration',
    );
  });
}

export function labelsOf({ label }: RecordFlags): Record<string, string> | undefined {
  if (label === undefined) return undefined;
  const labels = new Map<string, string>();
  for (const pair of label) {
    const at = pair.indexOf('=');
    const key = pair.slice(0, Math.max(at, 0)).trim();
    if (key === '') throw new CliError('usage', '--label takes a key and a value, as in --label ticket=4711');
    if (labels.has(key)) throw new CliError('usage', `--label gives the key ${quote(key)} twice; keep one`);
    labels.set(key, pair.slice(at + 1).trim());
  }
  return Object.fromEntries(labels);
}
