// `holdfast/recorder`: what is listed here is kept in every later release. index.ts is for the package's own use.
export type { LogOptions } from './anchoring/log-options.js';
export {
  RecorderError,
  RefusedError,
  ToolError,
  type RecorderErrorCode,
  type ToolErrorCode,
} from './errors.js';
export type { FaultOptions } from './faults/faults.js';
export type { RedactedPlace, Redactor, RunOptions, SealOptions, StepOptions, ToolCall } from './options.js';
export { recoverRun, type MarkCheck, type RecoveredRun, type RecoverOptions } from './recover.js';
export type { Anchoring, Run, SealedRun, StepResults, Wrapped } from './run-types.js';
export { startRun } from './start-run.js';
