import { execFileSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { posixWord, windowsWord } from './quoting.js';

const WORDS = ['--out', "C:/Ann's (x) & é/$HOME/a ${b:-c}$d/`e`;“f”", 'http://[::1]:4318', 'ann@desk/a=b'];

it.each([posixWord, windowsWord])('%o gives words that a shell reads back, and no variable', (quoted) => {
  const line = WORDS.map(quoted).join(' ');
  expect(String(execFileSync('/bin/sh', ['-c', `printf '%s\\n' ${line}`]))).toBe(`${WORDS.join('\n')}\n`);
  expect(line).not.toMatch(/\$[\w{]/);
});

it('a path for Windows does not start with a quote, which PowerShell would take for a string', () => {
  expect(windowsWord('C:\\Program Files\\nodejs\\node.exe')).toBe('C:/"Program Files"/nodejs/node.exe');
});
