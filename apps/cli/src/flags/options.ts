import { InvalidArgumentError, Option, type Command } from 'commander';

/** A flag that may be given several times. Its value is the list of them all. */
export class RepeatableOption extends Option {
  constructor(flags: string, description: string) {
    super(flags, description);
    this.argParser((value, earlier: string[] | undefined) => [...(earlier ?? []), value]);
  }
}

/**
 * Makes every flag that takes a value refuse the mistakes that would silently drop what the user asked for: a second
 * value, which replaces the first, and an unset shell variable, which is empty or swallows the next flag.
 */
export function guardValues(command: Command): void {
  for (const option of command.options.filter(({ required }) => required)) {
    const parse = option.parseArg?.bind(option);
    option.argParser((value, earlier: unknown) => {
      const isRepeat = command.getOptionValueSource(option.attributeName()) === 'cli';
      if (isRepeat && !(option instanceof RepeatableOption)) refuse('The flag is given twice');
      if (value.trim() === '') refuse('It is empty');
      if (/^--[a-z]/.test(value)) refuse('That is the next flag, so the value is missing');
      return parse === undefined ? value : parse(value, earlier);
    });
  }
  command.commands.forEach(guardValues);
}

function refuse(cause: string): never {
  throw new InvalidArgumentError(cause);
}

export function jsonOption(): Option {
  return new Option('--json', 'print one JSON object, with "ok" and, on failure, "code"');
}

export function logOption(fallback = "the trust file's URL"): Option {
  return new Option('--log <url>', `the log (default: HOLDFAST_URL, else ${fallback})`);
}

export function logOrMirrorOption(): Option {
  return new Option(
    '--log <url|dir>',
    "the log, or a mirror of it (default: HOLDFAST_URL, else the trust file's URL)",
  );
}

export function trustOption(): Option {
  return new RepeatableOption(
    '--trust <file>',
    'a trust file; repeat it for several, of which one must be satisfied whole (default: HOLDFAST_TRUST)',
  );
}

export function recorderKeyOption(subject: string): Option {
  return new RepeatableOption(
    '--recorder-key <key>',
    `${subject} is signed by this public key, in base64; repeat it for a key that was rotated`,
  );
}

export function keyOption(): Option {
  return new Option('--key <file>', 'sign as the recorder of this key file (default: HOLDFAST_KEY)');
}

/** It has no default value, since a time that the user gave is also spent on a log that does not answer at all. */
export function timeoutOption(seconds: number, { witnesses = true } = {}): Option {
  const purpose = `how long to keep trying a log that fails or is busy${witnesses ? ', and to wait for witnesses' : ''}`;
  return new Option(
    '--timeout <seconds>',
    `${purpose} (default: ${seconds}, but 2 for a log that does not answer)`,
  ).argParser(numberBetween(0, 86_400));
}

export function readTimeoutOption(): Option {
  return timeoutOption(5, { witnesses: false });
}

export interface TimeoutOptions {
  /** In seconds. */
  readonly timeout?: number;
}

export function timeoutMsOf({ timeout }: TimeoutOptions): number | undefined {
  return timeout === undefined ? undefined : timeout * 1000;
}

export function receiptOption(): Option {
  return new Option(
    '--receipt <file>',
    'the receipt of one bundle or root (default: <bundle>.tlog-proof)',
  ).conflicts('receipts');
}

export function receiptsOption(): Option {
  return new Option('--receipts <dir>', 'a folder of receipts, each named after its bundle or root');
}

/** For `.addHelpText('after', …)`. */
export function examples(...lines: readonly string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`.trimEnd()).join('\n')}`;
}

/** An environment variable without the white space around it. An empty one counts as unset. */
export function fromEnvironment(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

export function dataOption(): Option {
  return new Option('--data <dir>', 'the data folder (default: HOLDFAST_DATA, else ./holdfast-data)');
}

export function originOption(): Option {
  return new Option(
    '--origin <name>',
    "a new log's name, for ever (default: HOLDFAST_ORIGIN, else one with a random suffix)",
  );
}

export function publicUrlOption(): Option {
  return new Option(
    '--public-url <url>',
    'where clients reach the log (default: HOLDFAST_PUBLIC_URL, else where it listens)',
  );
}

export function runtimeRoleOption(): Option {
  return new Option(
    '--runtime-role <name>',
    'grant this Postgres role what "serve" needs, now and after every later migration, and no power over history',
  );
}

/** A parser for a decimal flag from `minimum` to `maximum`. */
export function numberBetween(minimum: number, maximum: number): (value: string) => number {
  return (value) => {
    const number = /^\s*\d+(\.\d+)?\s*$/.test(value) ? Number(value) : NaN;
    if (number >= minimum && number <= maximum) return number;
    return refuse(`It must be a number from ${minimum} to ${maximum}`);
  };
}
