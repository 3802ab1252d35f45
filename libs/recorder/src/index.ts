export * from './public.js';
export { compareTranscripts, type DriftIssue } from './drift/compare.js';
export { differencesBetween, type Difference, type DifferenceKind } from './drift/differences.js';
export { JOURNAL_FILE } from './journal/journal-file.js';
export { loadPolicy } from './policy/policy.js';
export { credentialOf } from './anchoring/log-options.js';
export { anchorCommand, dropPendingName, readPendingName } from './anchoring/pending-name.js';
