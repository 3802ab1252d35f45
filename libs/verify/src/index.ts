export * from './activity/activity.js';
export { contentLines, nameSpans, quoted, type Line, type Span } from './activity/layout.js';
export { readActivity } from './activity/read-activity.js';
export * from './activity/select.js';
export { isMailAddress, TextSearch } from './activity/text-search.js';
export { parseJson, readValue } from './activity/value.js';
export { auditBundles } from './audit/audit.js';
export type { IndexFault, IndexStore } from './audit/recorder-index.js';
export { RUN_STATUSES, type AuditedRun, type AuditReport } from './audit/report.js';
export { checkScope, type Scope } from './audit/scope.js';
export { decisiveProblems, onlyFilesDiffer, PROBLEMS_IN_MESSAGE } from './build-verdict.js';
export { commonChange } from './changed-files.js';
export { bareBundle, BesideFinder, type BesideOptions, type FoundBundle } from './evidence/beside.js';
export { sealOf } from './evidence/claims.js';
export { findDropped, type PassedOver } from './evidence/dropped.js';
export { erasureOptions } from './evidence/erasure-options.js';
export { isEvidenceName, isProofName } from './evidence/names.js';
export { packRun, type Omission, type PackedBundle } from './evidence/pack.js';
export { EvidenceSearch, isZip, type FoundFolder } from './evidence/search.js';
export type { GivenBundle } from './evidence/given.js';
export { followMarks } from './marks/fetcher.js';
export { gatherMarkProofs } from './marks/gather.js';
export { MARK_PROOFS_EXTENSION } from './marks/proofs-file.js';
export { markFault } from './marks/walk.js';
export { MirrorReader } from './mirror/mirror-reader.js';
export {
  checkOptions,
  demandedKeys,
  type CheckedOptions,
  type DatedReader,
  type GivenReceipt,
  type VerifyOptions,
} from './options.js';
export { describeAbsentSeal } from './problems/describe.js';
export { problemOf } from './problems/errors.js';
export type { MirrorExtent, Problem, Standing } from './problems/problem.js';
export type { Remedy } from './problems/remedy.js';
export { describeDropped, describeObservedCalls, toUnchecked, type Unchecked } from './problems/unchecked.js';
export type { Wording } from './problems/wording.js';
export { CAVEAT_MEANINGS, RUN_CAVEATS } from './recording-facts.js';
export { splitRunName } from './run-name.js';
export { dateProblem, formatTime, parseTime } from './time.js';
export { untilOutage } from './until-outage.js';
export type { CountedErasure } from './values/erasures.js';
export type { Check, ErasureFacts, Verdict } from './verdict.js';
export { bundleReading, bundleVerdict, rootVerdict, verifyBundle, verifyRoot } from './verify.js';
export { readAdminActs, type AdminActs, type ReadAct } from './admin-log/read-acts.js';
