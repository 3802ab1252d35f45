/** The members of the options of a verification or an audit that a message may name. */
export type OptionName =
  | 'trust'
  | 'log'
  | 'receipt'
  | 'origin'
  | 'recorder'
  | 'run'
  | 'recorderKey'
  | 'before'
  | 'policy'
  | 'requireManifest'
  | 'requireMarks'
  | 'requireValues'
  | 'expect'
  | 'rootOnly'
  | 'unanchored'
  | 'runPrefix'
  | 'since'
  | 'until';

/** The parts of a message that depend on the user's controls. Each front end has its own; the facts are shared. */
export interface Wording {
  /** What the user knows an option as. */
  option(this: void, name: OptionName): string;
  /** Why a check was skipped. */
  readonly skipped: Readonly<Record<'rootOnly' | 'unanchored' | 'offline', string>>;
  /** Why the log was not asked. */
  readonly notAsked: Readonly<Record<'offline' | 'noUrl' | 'noUrlForMarks', string>>;
  /** What to do next. */
  readonly next: Readonly<Record<NextStep, string>>;
  /** The controls that the user does not have, and so is never advised to use. */
  readonly lacks?: readonly ('offline' | 'rootOnly' | 'recorder')[];
}

type NextStep =
  | 'giveTrust'
  | 'giveTrustOrAskLess'
  | 'giveReceiptOrGoOnline'
  | 'giveReceiptOrLog'
  | 'askLogOfSeal'
  | 'skipMarks'
  | 'checkRootOnly';

/** For programs that call `holdfast/verify`. */
export const LIBRARY_WORDING: Wording = {
  option: (name) => `\`${name}\``,
  skipped: {
    rootOnly: '`rootOnly` is set',
    unanchored: '`unanchored` is set',
    offline: 'the run has marks, which went unchecked because `offline` is set',
  },
  notAsked: {
    offline: '`offline` forbids asking the log',
    noUrl: '`log` gives no reader for the log',
    noUrlForMarks: '`log` gives no reader for the log',
  },
  next: {
    giveTrust: 'give `trust`',
    giveTrustOrAskLess: 'give `trust`, or ask for less with `expect` or `unanchored`',
    giveReceiptOrGoOnline: 'give `receipt`, or drop `offline`',
    giveReceiptOrLog: 'give `receipt` or `log`',
    askLogOfSeal: 'give a reader of the first as `log`',
    skipMarks: 'set `offline`',
    checkRootOnly: 'set `rootOnly`',
  },
};
