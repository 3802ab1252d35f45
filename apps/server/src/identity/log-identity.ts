import { NO_QUORUM, parseVerifierKey, type TrustFile, type VerifierKey } from '#tlog';

/** What is public about the log that a database holds. */
export class LogIdentity {
  readonly key: VerifierKey;
  readonly origin: string;
  /** Accepts this log's signature alone. */
  readonly ownTrust: TrustFile;

  constructor(
    readonly verifierKey: string,
    readonly lookupSalt: string,
  ) {
    this.key = parseVerifierKey(verifierKey);
    this.origin = this.key.name;
    this.ownTrust = { logs: [{ key: this.key }], witnesses: [], groups: [], quorum: NO_QUORUM };
  }
}
