import { fileURLToPath } from 'node:url';
import { hashFile, showName } from '#bundle';
import { readNamedFile } from '#bundle/node';
import { RecorderError } from '../errors.js';
import { parseRules, type Rule } from './rules.js';
import { policyWarnings } from './warnings.js';

const MAX_POLICY_BYTES = 4 * 2 ** 20;

export interface Policy {
  /** The hex SHA-256 of the file's exact bytes. */
  readonly digest: string;
  readonly rules: readonly Rule[];
}

/** The warnings that this process has given, since it may start many runs under one policy. */
const warned = new Set<string>();

export async function loadPolicy(path: string | URL): Promise<Policy> {
  const bytes = readPolicyFile(path);
  const where = `policy ${showName(String(path))}`;
  const rules = parseRules(bytes, where);
  for (const problem of policyWarnings(rules)) {
    const warning = `${where}, ${problem}`;
    if (!warned.has(warning)) process.emitWarning(warning, { code: 'HOLDFAST_POLICY' });
    warned.add(warning);
  }
  return { digest: hashFile(bytes), rules };
}

function readPolicyFile(path: string | URL): Uint8Array {
  let problem = `${showName(String(path))} does not exist`;
  try {
    const bytes = readNamedFile(path instanceof URL ? fileURLToPath(path) : path, {
      maxBytes: MAX_POLICY_BYTES,
    });
    if (bytes) return bytes;
  } catch (error) {
    problem = (error as Error).message;
  }
  throw new RecorderError(
    'unreadable_policy',
    `cannot use the policy: ${problem}; correct the path, or name no policy to allow every call`,
  );
}
