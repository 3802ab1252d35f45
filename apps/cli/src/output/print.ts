import { fstatSync, writeFileSync, type BigIntStats } from 'node:fs';
import { maskTokens } from '#anchor';
import { describeFailure, ExitStatus } from './failure.js';

export interface OutputOptions {
  readonly json?: boolean;
}

/** How a command ends. */
export interface Outcome {
  /** Default: success. */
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
export function escapeControls(text: string): string {
  return text.replace(ACTIVE_CHARACTERS, escapeCharacter);
}

/** Each argument is exactly one line of stdout. */
export function print(...lines: readonly string[]): void {
  process.stdout.write(lines.map((line) => `${escapeControls(line)}\n`).join(''));
}

/** One line of stderr. */
export function warn(message: string): void {
  process.stderr.write(`holdfast: ${escapeControls(maskTokens(message))}\n`);
}

export function finish({ exitStatus = ExitStatus.ok, json, lines }: Outcome, options: OutputOptions): void {
  process.exitCode = exitStatus;
  // The escapes of `escapeControls` are JSON's own, so a parser gets the original text back.
  if (options.json) print(JSON.stringify({ ok: exitStatus === ExitStatus.ok, ...json }));
  else for (const line of lines) print(line);
}

export function finishWithFailure(error: unknown, options: OutputOptions): void {
  const { code, message, exitStatus } = describeFailure(error);
  warn(message);
  if (process.env.HOLDFAST_DEBUG && error instanceof Error) error.stack?.split('\n').forEach(warn);
  finish({ exitStatus, json: { code, message: maskTokens(message) }, lines: [] }, options);
}

/**
 * Output that cannot be written stops no work, and so no service. With `| head` the reader leaves early, and the
 * command gives its own exit status; after any other failure of stdout, that is never 0.
 */
export function handleOutputErrors(): void {
  process.stderr.on('error', () => {});
  let hasWarned = false;
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code === 'EPIPE') return;
    if (!hasWarned) warn(`cannot write the output: ${error.message}`);
    hasWarned = true;
    process.exitCode ||= ExitStatus.couldNotTell;
  });
  if (!outputFile()) return;
  // Node's own takes a write to a file that was cut short for a whole one.
  process.stdout._write = (chunk: Buffer, _encoding, done) => {
    try {
      writeFileSync(process.stdout.fd, chunk);
    } catch (error) {
      return done(error as Error);
    }
    done();
  };
}

/** Defined where stdout goes to a regular file. */
export function outputFile(): BigIntStats | undefined {
  // After a stat of a pipe without `bigint`, Node stops following links when it loads modules.
  const stats = fstatSync(process.stdout.fd, { bigint: true });
  return stats.isFile() ? stats : undefined;
}

/** `1 bundle`, `2 bundles`. */
export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

/** For the end of a first line: what an exit status of 0 leaves open. */
export function but(clauses: readonly string[]): string {
  return clauses.length === 0 ? '' : `, but ${clauses.join(', and ')}`;
}

/** The lines of a table. A cell that is longer than `maxWidth` pushes the rest of its own row aside. */
export function columns(rows: readonly (readonly string[])[], maxWidth = Infinity): string[] {
  const widths = rows[0]!.map((_title, i) =>
    Math.min(
      maxWidth,
      rows.reduce((width, row) => Math.max(width, row[i]!.length), 0),
    ),
  );
  return rows.map((row) =>
    row
      .map((cell, i) => cell.padEnd(widths[i]!))
      .join('  ')
      .trimEnd(),
  );
}
