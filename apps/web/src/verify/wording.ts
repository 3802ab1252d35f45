import type { Wording } from '#verify';
import type { DemandFields } from './worker/protocol.js';

export const LABELS: Record<keyof DemandFields, string> = {
  recorder: 'Recorder',
  run: 'Run',
  origin: 'Log',
  recorderKey: 'Recorder’s key',
  before: 'Sealed before',
  expect: 'Root',
  policy: 'Policy file',
  requireManifest: 'Require a seal of all files',
  requireMarks: 'Require checked marks',
  requireValues: 'Require that no value is withheld',
  rootOnly: 'Check the root only',
  offline: 'Do not ask the log',
};

const isField = (name: string): name is keyof DemandFields => name in LABELS;
const tick = (name: keyof DemandFields): string => `tick “${LABELS[name]}” under “More options”`;

/** How the verifier's messages speak of the page's controls. */
export const PAGE_WORDING: Wording = {
  option: (name) => `“${isField(name) ? LABELS[name] : name}”`,
  skipped: {
    rootOnly: 'only the root was to be checked',
    unanchored: 'no seal was to be checked',
    offline:
      'the run has marks, which went unchecked since their proofs did not come with it and the log was not asked',
  },
  notAsked: {
    offline: 'the log was not asked',
    noUrl: 'the log of this page is not one to ask',
    noUrlForMarks: 'they lie in another log than this page’s',
  },
  next: {
    giveTrust: 'choose a trust file',
    giveTrustOrAskLess: 'choose a trust file',
    giveReceiptOrGoOnline: 'give the receipt',
    giveReceiptOrLog: 'give the receipt',
    askLogOfSeal: 'use the page of the first',
    skipMarks: tick('offline'),
    checkRootOnly: tick('rootOnly'),
  },
};
