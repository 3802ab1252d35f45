export * from './public.js';
export { compareTranscripts, type DriftIssue } from './drift/compare.js';
export { differencesBetween, type Difference, type DifferenceKind } from './drift/differences.js';
export { JOURNAL_FILE } from './journal/journal-file.js';
export { loadPolicy, type Policy } from './policy/policy.js';
export { startRunWithPolicy } from './start-run.js';
export { UnverifiedError } from './anchoring/unverified.js';
export { credentialOf } from './anchoring/log-options.js';
export {
  anchorCommand,
  dropPendingName,
  prefixedRunName,
  readPendingName,
} from './anchoring/pending-name.js';
