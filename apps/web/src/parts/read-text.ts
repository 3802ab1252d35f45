/** Enough of a file for a parser with this limit in characters to see that it is too long. */
export function readText(file: Blob, maxLength: number): Promise<string> {
  return file.slice(0, 4 * (maxLength + 1)).text();
}
