/** A decimal with no sign and no leading zeros, up to 2^53 − 1; otherwise undefined. */
export function parseDecimal(text: string): number | undefined {
  if (!/^(?:0|[1-9][0-9]{0,15})$/.test(text)) return undefined;
  const value = Number(text);
  return Number.isSafeInteger(value) ? value : undefined;
}

/**
 * Undoes what editors, mail and Windows do to a text file: a byte order mark, CRLF, spaces at the ends of
 * lines, and blank lines or a missing line end at either end of the file. Signatures are checked afterwards.
 */
export function restoreSavedText(text: string): string {
  const lines = text.trim().split(/\r{0,2}\n|\r/);
  return `${lines.map((line) => line.trimEnd()).join('\n')}\n`;
}

/** Quotes outside text for an error message: short, and with nothing that a terminal would act on. */
export function quote(text: string): string {
  const shown = JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
  return shown.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (char) => `\\u{${char.codePointAt(0)!.toString(16)}}`);
}
