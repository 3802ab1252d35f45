// Apart from run.ts, so that a user's compiler meets none of the internals, which need Node's types.
import type { JsonObject } from '#bundle';
import type { Anchor } from '#client';
import type { NoteOptions, SealOptions, StepOptions, ToolCall, ToolOptions } from './options.js';

export type Anchoring =
  | { readonly status: 'off'; readonly message?: undefined }
  | {
      readonly status: 'anchored';
      readonly anchor: Anchor;
      readonly receiptPath: string;
      readonly message?: undefined;
    }
  /** The bundle is whole. `message` names the cause, and the command that finishes the job. */
  | { readonly status: 'failed'; readonly error: Error; readonly message: string };

type Tool = (...args: never[]) => unknown;

/** The object's functions, each now async. */
export type Wrapped<Tools> = {
  [Name in keyof Tools as Tools[Name] extends Tool ? Name : never]: Tools[Name] extends (
    ...args: infer Args
  ) => infer Output
    ? (...args: Args) => Promise<Awaited<Output>>
    : never;
};

export type StepResults<Calls extends readonly ToolCall[]> = {
  -readonly [Position in keyof Calls]: PromiseSettledResult<Awaited<ReturnType<Calls[Position]['dispatch']>>>;
};

export interface SealedRun {
  /** The bundle's absolute path. */
  readonly folder: string;
  readonly root: string;
  readonly manifestHash: string;
  readonly calls: number;
  readonly anchoring: Anchoring;
  /** Only for a replay. It is `faithful` if it has the original's root, which also covers thoughts and actions. */
  readonly replay?: {
    readonly faithful: boolean;
    readonly issues: readonly JsonObject[];
    /** The calls whose answer could only come near to the live one, if there are any. */
    readonly inexact?: readonly number[];
  };
}

/** A run that is being recorded. Its methods need no `this`. */
export interface Run {
  /** Its name in the log; undefined if it is not being anchored. */
  readonly name: string | undefined;
  /** Why the log did not take the latest mark, if it did not. */
  readonly logError: Error | undefined;
  /** A function that stands in for `fn`: its caller gets the very object that `fn` returns, yields or throws. */
  // oxlint-disable-next-line typescript/no-explicit-any -- with `never`, a tool written in place would lose its parameters' types
  readonly tool: <Fn extends (...params: any[]) => unknown>(
    name: string,
    fn: Fn,
    options?: ToolOptions<Parameters<Fn>>,
  ) => Fn;
  /** Behaves as the global `fetch`. Each request is a call named `http.<host>`, recorded without its credentials. */
  readonly fetch: typeof globalThis.fetch;
  /** A step with no call: a user's message, a hand-off, a decision. */
  readonly note: (note: NoteOptions) => void;
  /** Each call of a wrapped tool is one step. A lone argument is recorded as it is; an array, none or several as a list. */
  readonly wrap: <Tools extends object>(tools: Tools) => Wrapped<Tools>;
  /** One call as one step. Rejects with a `RefusedError` or a `ToolError`. */
  readonly call: <Args, Output>(
    name: string,
    args: Args,
    dispatch: (args: Args) => Output,
  ) => Promise<Awaited<Output>>;
  /** One step with any number of calls, whose results are as those of `Promise.allSettled`. */
  readonly step: <const Calls extends readonly ToolCall[]>(
    step: StepOptions<Calls>,
  ) => Promise<StepResults<Calls>>;
  /** Lets go of the run without sealing it, so that `resumeRun` can go on with it. */
  readonly suspend: (options?: SealOptions) => Promise<void>;
  /** Writes the bundle and anchors it. Calling it again gives the same result. */
  readonly seal: (options?: SealOptions) => Promise<SealedRun>;
}
