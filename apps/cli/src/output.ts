import { maskTokens } from '#anchor';
import { describeFailure, ExitStatus } from './failure.js';

export interface OutputOptions {
  readonly json?: boolean;
}

/** How a command ends. */
export interface Outcome {
  /** Default: it holds. */
  readonly exitStatus?: ExitStatus;
  /** The members of the `--json` object besides `ok`. A failure needs a `code` among them. */
  readonly json: object;
  /** What is printed without `--json`. */
  readonly lines: readonly string[];
}

/** Control characters, line breaks and the marks that reorder or hide text. */
const ACTIVE_CHARACTERS = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

function escapeCharacter(character: string): string {
  return character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Text from a bundle, a log or a file name can then neither drive the terminal nor forge a line. */
export function inert(text: string): string {
  return text.replace(ACTIVE_CHARACTERS, escapeCharacter);
}

/** Each argument is exactly one line of stdout. */
export function print(...lines: readonly string[]): void {
  process.stdout.write(lines.map((line) => `${inert(line)}\n`).join(''));
}

/** One line of stderr. */
export function warn(message: string): void {
  process.stderr.write(`holdfast: ${inert(maskTokens(message))}\n`);
}

export function finish(
  { exitStatus = ExitStatus.holds, json, lines }: Outcome,
  options: OutputOptions,
): void {
  process.exitCode = exitStatus;
  // The escapes of `inert` are JSON's own, so a parser gets the original text back.
  if (options.json) print(JSON.stringify({ ok: exitStatus === ExitStatus.holds, ...json }));
  else for (const line of lines) print(line);
}

export function finishWithFailure(error: unknown, options: OutputOptions): void {
  const { code, message, exitStatus } = describeFailure(error);
  warn(message);
  if (process.env.HOLDFAST_DEBUG && error instanceof Error) error.stack?.split('\n').forEach(warn);
  finish({ exitStatus, json: { code, message: maskTokens(message) }, lines: [] }, options);
}

/** With `| head` the reader leaves early; the command still does its work and gives its own exit status. */
export function ignoreClosedPipes(): void {
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code === 'EPIPE') return;
      if (stream === process.stdout) warn(`cannot write the output: ${error.message}`);
      process.exit(ExitStatus.couldNotTell);
    });
  }
}

/** `1 bundle`, `2 bundles`. */
export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}
