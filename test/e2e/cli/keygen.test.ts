import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseSignerKey, toBase64 } from '#tlog';
import { holdfast, temporaryFolder } from '../../support/cli.js';

test('the key is private, named for its recorder, and never overwritten', async () => {
  const cwd = temporaryFolder();
  const path = join(cwd, 'release.key');
  const { stdout } = await holdfast(['keygen', 'release'], { cwd });
  const text = readFileSync(path, 'utf8');
  const { name, publicKey } = parseSignerKey(text);
  expect([name, statSync(path).mode & 0o777]).toEqual(['release', 0o600]);
  expect(stdout).toContain(toBase64(publicKey));
  expect(stdout).not.toContain(text.trim().slice(-20));

  const again = await holdfast(['keygen', 'release', '--json'], { cwd });
  expect([again.status, again.json.code, readFileSync(path, 'utf8')]).toEqual([2, 'file_exists', text]);
});

test.each(['Release', '../release', ''])('%j names no recorder, and gets no key', async (name) => {
  const cwd = temporaryFolder();
  const { status, stderr } = await holdfast(['keygen', name], { cwd });
  expect([status, readdirSync(cwd)]).toEqual([2, []]);
  expect(stderr).toContain('cannot name a recorder');
});
