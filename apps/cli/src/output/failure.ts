import { reasonOf, systemCause } from '#service/reason';

export const ExitStatus = { ok: 0, checkFailed: 1, wrongUse: 2, couldNotTell: 3 } as const;
export type ExitStatus = (typeof ExitStatus)[keyof typeof ExitStatus];

export type CliErrorCode =
  | 'usage'
  | 'interrupted'
  | 'no_trust_file'
  | 'no_log_url'
  | 'no_credential'
  | 'no_bundle'
  | 'malformed_trust_file'
  | 'malformed_key'
  | 'wrong_log_key'
  | 'name_clash'
  | 'run_name_needed'
  | 'bundle_not_intact'
  | 'unreadable_file'
  | 'unwritable_file'
  | 'disk_full'
  | 'file_exists';

export interface Failure {
  readonly code: string;
  readonly message: string;
  readonly exitStatus: ExitStatus;
}

export class CliError extends Error implements Failure {
  override readonly name = 'CliError';

  constructor(
    readonly code: CliErrorCode,
    message: string,
    readonly exitStatus: ExitStatus = ExitStatus.wrongUse,
  ) {
    super(message);
  }
}

/** The client's errors say whose fault they are. */
const CLIENT_STATUSES: Record<string, ExitStatus> = {
  evidence: ExitStatus.checkFailed,
  request: ExitStatus.wrongUse,
  availability: ExitStatus.couldNotTell,
};

/** These do not mean that a bundle failed a check. */
const BUNDLE_STATUSES: Record<string, ExitStatus> = {
  not_found: ExitStatus.wrongUse,
  not_a_bundle: ExitStatus.wrongUse,
  unreadable: ExitStatus.couldNotTell,
};

const RECORDER_STATUSES: Record<string, ExitStatus> = {
  name_taken: ExitStatus.checkFailed,
  bad_replay_source: ExitStatus.checkFailed,
  damaged_journal: ExitStatus.checkFailed,
  empty_journal: ExitStatus.couldNotTell,
};

/** Errors are told apart by name, so that this file loads none of the libraries that throw them. */
export function describeFailure(error: unknown): Failure {
  const thrown = error instanceof Error ? error : new Error(reasonOf(error));
  const { name, message, code, exitStatus, kind, standing } = thrown as Error &
    Partial<Failure> & { kind?: string; standing?: string };
  if (code !== undefined) {
    if (exitStatus !== undefined) return { code, message, exitStatus };
    if (name === 'ClientError') return { code, message, exitStatus: CLIENT_STATUSES[kind!]! };
    if (name === 'UnverifiedError')
      return {
        code,
        message,
        exitStatus: standing === 'against' ? ExitStatus.checkFailed : ExitStatus.couldNotTell,
      };
    if (name === 'LogUnavailableError') return { code, message, exitStatus: ExitStatus.couldNotTell };
    if (['VerifyError', 'MonitorError', 'McpError', 'HookError', 'ExternalRunError'].includes(name))
      return { code, message, exitStatus: ExitStatus.wrongUse };
    if (name === 'RecorderError')
      return { code, message, exitStatus: RECORDER_STATUSES[code] ?? ExitStatus.wrongUse };
    if (name === 'BundleError')
      return { code, message, exitStatus: BUNDLE_STATUSES[code] ?? ExitStatus.checkFailed };
    if (name === 'TlogError' || name === 'AnchorError') {
      return { code, message, exitStatus: ExitStatus.checkFailed };
    }
    if ('path' in thrown) {
      const cause = `cannot use ${String(thrown.path)}: ${systemCause(thrown)}`;
      return { code: 'unreadable_file', message: cause, exitStatus: ExitStatus.wrongUse };
    }
  }
  return {
    code: 'internal_error',
    message: `unexpected failure: ${reasonOf(thrown)}; set HOLDFAST_DEBUG=1 to see where`,
    exitStatus: ExitStatus.couldNotTell,
  };
}

/** Of several results, a failed check outweighs wrong use, which outweighs "could not tell". */
export function worstExitStatus(statuses: readonly ExitStatus[]): ExitStatus {
  const order = [ExitStatus.checkFailed, ExitStatus.wrongUse, ExitStatus.couldNotTell];
  return order.find((status) => statuses.includes(status)) ?? ExitStatus.ok;
}
