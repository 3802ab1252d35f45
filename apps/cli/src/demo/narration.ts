// How the demo tells what it does.

export interface Context {
  readonly folder: string;
  readonly log: { readonly url: string; readonly trust: string; readonly token: string };
  readonly say: (...lines: readonly string[]) => void;
}

export function heading({ say }: Context, text: string): void {
  say('', text);
}

/** The demo stops rather than say something untrue. */
export function outcome({ say }: Context, asExpected: boolean, ...lines: readonly string[]): void {
  if (!asExpected) throw new Error(`the demo did not go as it should, at "${lines.at(-1)}"`);
  say(...lines.flatMap(wrapLine));
}

/** Indented, with short hashes, and folded at a space if it is long. */
function wrapLine(line: string): string[] {
  const parts = line.replace(/\b([0-9a-f]{8})[0-9a-f]{56}\b/g, '$1…').match(/.{1,96}(?: |$)|\S+/g) ?? [];
  return parts.map((part, i) => `${i === 0 ? '   ' : '     '}${part.trimEnd()}`);
}
