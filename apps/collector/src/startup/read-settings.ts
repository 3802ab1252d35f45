import { isIPv4 } from 'node:net';
import { resolve } from 'node:path';
import { RUN_NAME } from '#anchor';
import { checkRunName } from '#client';
import { checkFolderPath, loadPolicy, prefixedRunName, type LogOptions } from '#recorder';
import { hostSchema, portSchema, settingReader, StartupError, type Environment } from '#service';
import { HttpApprover } from '../recording/approver.js';
import { Settings } from '../recording/settings.js';

/** As the command line gives them. Times are in seconds. */
export interface CollectorFlags {
  readonly out: string;
  readonly port?: string;
  readonly host?: string;
  readonly policy?: string;
  readonly runPrefix?: string;
  readonly marks: 'background' | 'wait' | 'require';
  readonly idle: number;
  readonly abandonAfter: number;
  readonly maxOpenRuns: number;
  readonly sealOnExit?: boolean;
  readonly hide?: boolean;
  readonly approver?: string;
  readonly approverTimeout: number;
}

export interface Credentials {
  readonly log: LogOptions | undefined;
  /** What clients must send. */
  readonly token: string | undefined;
  /** What the approver is sent. */
  readonly approverToken: string | undefined;
}

/** The longest name that the collector gives by itself: a trace's id, and a number for late spans. */
const OWN_NAME = `${'0'.repeat(32)}-9999`;

export async function readSettings(flags: CollectorFlags, credentials: Credentials): Promise<Settings> {
  const { out, runPrefix: prefix, marks } = flags;
  checkFolderPath(out);
  if (prefix !== undefined) {
    checkRunName(prefixedRunName(prefix, 'run'));
    if (!RUN_NAME.test(prefixedRunName(prefix, OWN_NAME)))
      throw misconfigured(
        '--run-prefix leaves no room for the id of a trace: a name has 200 characters at most',
      );
  }
  const policy = flags.policy === undefined ? undefined : await loadPolicy(flags.policy);
  return new Settings({
    out: resolve(out),
    prefix,
    run: { log: credentials.log, policy, marks },
    approver: approverOf(flags, credentials.approverToken),
    idleMs: flags.idle * 1000,
    abandonAfterMs: flags.abandonAfter * 1000,
    maxOpenRuns: Math.floor(flags.maxOpenRuns),
    sealsOnExit: flags.sealOnExit ?? false,
    hide: flags.hide ?? false,
  });
}

export function readAddress(
  flags: CollectorFlags,
  { token }: Credentials,
  env: Environment,
): { host: string; port: number } {
  const setting = settingReader(env, 'HOLDFAST_COLLECTOR_');
  const host = setting('host', flags.host, hostSchema) ?? '127.0.0.1';
  const isLocal = isIPv4(host) ? host.startsWith('127.') : /^(localhost|::1)$/i.test(host);
  checkToken('HOLDFAST_COLLECTOR_TOKEN', token);
  if (!isLocal && token === undefined) {
    throw misconfigured(
      `other machines could reach ${host}, and anyone could then record runs; ` +
        'set HOLDFAST_COLLECTOR_TOKEN to a secret for clients to send, or listen on 127.0.0.1',
    );
  }
  return { host, port: setting('port', flags.port, portSchema) ?? 4318 };
}

function approverOf(flags: CollectorFlags, token: string | undefined): HttpApprover | undefined {
  if (flags.approver === undefined) return undefined;
  const url = URL.canParse(flags.approver) ? new URL(flags.approver) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:')
    throw misconfigured('--approver must be a URL like https://approvals.example/decide');
  if (url.username || url.password)
    throw misconfigured(
      '--approver must hold no password, since every user can see it; set HOLDFAST_APPROVER_TOKEN',
    );
  checkToken('HOLDFAST_APPROVER_TOKEN', token);
  return new HttpApprover({ url, token, timeoutMs: flags.approverTimeout * 1000 });
}

function checkToken(variable: string, token: string | undefined): void {
  if (token !== undefined && !/^[!-~]+$/.test(token))
    throw misconfigured(`${variable} must be ASCII with no space, since it is sent in a header`);
}

function misconfigured(cause: string): StartupError {
  return new StartupError('invalid_configuration', cause);
}
