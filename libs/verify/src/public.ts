// `holdfast/verify`: what is listed here is kept in every later release. index.ts is for the package's own use.
export { LogUnavailableError, type LogReader } from '#anchor';
export { memoryFiles, type BundleFiles } from '#bundle';
export { parseTrustFile, type TrustFile } from '#tlog';
export type { GivenBundle, GivenMarkProofs } from './evidence/given.js';
export type { Demands, GivenReceipt, VerifyOptions } from './options.js';
export { VerifyError } from './problems/errors.js';
export type { Problem, ProblemCode, Standing, VerifyErrorCode } from './problems/problem.js';
export type { Check, CheckName, Verdict } from './verdict.js';
export { verifyBundle, verifyRoot } from './verify.js';
