import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const VENV = join(import.meta.dirname, '../../../node_modules/.cache/holdfast-python-agent');
/** Both register under one name, so each lies in a folder of its own, for PYTHONPATH to choose. */
const INSTRUMENTATIONS = ['openinference', 'genai'];

const requirements = (suffix) => join(import.meta.dirname, `requirements${suffix}.txt`);

/** A Python with the Agents SDK and OpenTelemetry. Its environment is made anew when the requirements change. */
export function pythonWithAgents() {
  const [python, installed] = [join(VENV, 'bin/python'), join(VENV, 'requirements.txt')];
  const found = {
    python,
    instrument: join(VENV, 'bin/opentelemetry-instrument'),
    ...Object.fromEntries(INSTRUMENTATIONS.map((name) => [name, join(VENV, name)])),
  };
  const wanted = ['', ...INSTRUMENTATIONS.map((name) => `-${name}`)]
    .map((suffix) => readFileSync(requirements(suffix), 'utf8'))
    .join('');
  if (existsSync(python) && existsSync(installed) && readFileSync(installed, 'utf8') === wanted) return found;
  const install = (...args) =>
    execFileSync(python, ['-m', 'pip', 'install', '--quiet', '--only-binary=:all:', '--no-deps', ...args]);
  try {
    execFileSync('python3', ['-m', 'venv', '--clear', VENV]);
    install('-r', requirements(''));
    for (const name of INSTRUMENTATIONS) install('--target', found[name], '-r', requirements(`-${name}`));
  } catch (cause) {
    throw new Error('These tests need python3, version 3.11 or later, with venv and a way to PyPI.', {
      cause,
    });
  }
  writeFileSync(installed, wanted);
  return found;
}
