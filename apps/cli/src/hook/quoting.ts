// A flag, a name, a URL or an absolute path as one word of the command in an agent's settings.
// No name may follow a `$`: Gemini CLI puts variables into its settings before any shell sees the quotes.
import { shellWord } from '#service/shell-word';

export function posixWord(word: string): string {
  return word.startsWith('--') ? word : shellWord(word).replaceAll('$', () => "$''");
}

/**
 * For PowerShell and Git Bash alike, since an agent may use either. PowerShell does not run a program whose path starts
 * with a quote, so the quotes go around the parts: `C:/"Program Files"/nodejs/node.exe`.
 */
export function windowsWord(word: string): string {
  return word.replaceAll('\\', '/').replace(/([$`“”„]+)|[^/$`“”„]+/g, (part, expands?: string) => {
    if (expands) return `'${part}'`;
    return /^[\w.:@=-]+$/.test(part) ? part : `"${part}"`;
  });
}
