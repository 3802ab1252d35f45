export { BundleError, type BundleErrorCode } from './errors.js';
export { memoryFiles, type BundleFiles, type LazyFile } from './files.js';
export type { Finding, FindingCode } from './findings.js';
export {
  inspectBundle,
  type CallCounts,
  type Inspection,
  type InspectOptions,
  type RunRecords,
} from './inspect.js';
export { canonicalJson } from './json/canonical.js';
export { parseStrictJson, type StrictJsonOptions } from './json/parse.js';
export type { Json, JsonObject } from './json/value.js';
export type { Call, Manifest, Meta, Op, Phantom, Step, TraceEvent } from './records.js';
export type { AnsweredStep } from './pair-steps.js';
