// What the gate needs of a rule's `when`. The evaluator is in cel/, which loads only for a policy that has one.
import type { Json } from '#bundle';

export interface JudgedCall {
  /** In lower case. */
  readonly tool: string;
  /** The stored form, with its tags. */
  readonly args: () => Json;
  /** The arguments were read from a bundle, where a marker stands in for each secret. */
  readonly isRecorded: boolean;
}

/** Why a condition has no answer. */
export interface Unanswered {
  /** It enters the root, so it quotes no argument and none of the library's wording. */
  readonly cause: string;
  /** The answer may depend on a value that the stored form leaves out. */
  readonly needsWithheld: boolean;
}

/** Bundles keep this cause, which says that the arguments had more to them than is stored. */
export const HIDDEN_MEMBER = 'it may need a member that is not recorded, such as a getter; pass plain data';

export type Condition = (call: JudgedCall) => boolean | Unanswered;

/** A `when` that does not compile. `offset` counts from the start of its text. */
export class ConditionError extends Error {
  constructor(
    message: string,
    readonly offset = 0,
  ) {
    super(message);
  }
}
