export { causeOfChange } from './bundle-reader.js';
export * from './chain.js';
export * from './cogitator-checks.js';
export * from './errors.js';
export { opEvent, stepEvent } from './events.js';
export * from './files.js';
export type { Finding, FindingCode } from './findings.js';
export * from './glob.js';
export * from './hash-chain-file.js';
export * from './hidden/commitment.js';
export * from './hidden/erasure.js';
export * from './hidden/members.js';
export {
  formatOpening,
  OPENINGS_FILE,
  parseOpening,
  type HiddenValues,
  type Opening,
  type Openings,
} from './hidden/openings.js';
export * from './inspect.js';
export * from './json/canonical.js';
export * from './json/parse.js';
export * from './json/value.js';
export * from './manifest.js';
export * from './match-recorder-steps.js';
export { parseMeta } from './read-records.js';
export * from './recorder-steps.js';
export * from './records.js';
export * from './run-details.js';
export * from './text.js';
export * from './value-tags.js';
export * from './pair-steps.js';
export * from './write.js';
