// `holdfast/recorder`: what is listed here is kept in every later release. index.ts is for the package's own use.
export type { MarkCheck } from './anchoring/check-marks.js';
export type { LogOptions } from './anchoring/log-options.js';
export {
  RecorderError,
  RefusedError,
  ToolError,
  type RecorderErrorCode,
  type ToolErrorCode,
} from './errors.js';
export type { FaultOptions } from './faults/faults.js';
export type {
  ApprovalDecision,
  ApprovalRequest,
  Approver,
  NoteOptions,
  RedactedPlace,
  Redactor,
  ResumeOptions,
  RunOptions,
  SealOptions,
  StepOptions,
  ToolCall,
  ToolOptions,
} from './options.js';
export { recoverRun, type RecoveredRun, type RecoverOptions } from './recover.js';
export { resumeRun } from './resume-run.js';
export type { Anchoring, Run, SealedRun, StepResults, Wrapped } from './run-types.js';
export { startRun } from './start-run.js';
