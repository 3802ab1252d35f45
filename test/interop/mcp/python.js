import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const VENV = join(import.meta.dirname, '../../../node_modules/.cache/holdfast-python-mcp');
const REQUIREMENTS = join(import.meta.dirname, 'requirements.txt');

/** The path of a Python that has MCP's SDK. Its environment is made anew when the requirements change. */
export function pythonWithMcp() {
  const [python, installed] = [join(VENV, 'bin/python'), join(VENV, 'requirements.txt')];
  const wanted = readFileSync(REQUIREMENTS, 'utf8');
  if (existsSync(python) && existsSync(installed) && readFileSync(installed, 'utf8') === wanted)
    return python;
  try {
    execFileSync('python3', ['-m', 'venv', '--clear', VENV]);
    execFileSync(python, ['-m', 'pip', 'install', '--quiet', '--only-binary=:all:', '-r', REQUIREMENTS]);
  } catch (cause) {
    throw new Error('These tests need python3, version 3.11 or later, with venv and a way to PyPI.', {
      cause,
    });
  }
  writeFileSync(installed, wanted);
  return python;
}
