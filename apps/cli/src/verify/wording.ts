import type { Wording } from '#verify';

export function flagOf(name: string): string {
  return `--${name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
}

/** How the messages of `verify` and `audit` speak of the command line, with and without `--json`. */
export const CLI_WORDING: Wording = {
  option: flagOf,
  skipped: {
    rootOnly: '--root-only',
    unanchored: '--unanchored',
    offline: 'the run has marks, which went unchecked because of --offline',
  },
  notAsked: {
    offline: '--offline forbids asking the log',
    noUrl: 'the trust file gives no URL for the log',
    noUrlForMarks: 'the trust file gives no URL for the log, nor does --log',
  },
  next: {
    giveTrust: 'give --trust or set HOLDFAST_TRUST',
    giveTrustOrAskLess:
      'give --trust or set HOLDFAST_TRUST, or ask for less with --expect ROOT or --unanchored',
    giveReceiptOrGoOnline: 'give --receipt, or drop --offline',
    giveReceiptOrLog: 'give --receipt or --log',
    askLogOfSeal: 'give the first as --log',
    skipMarks: 'give --offline',
    checkRootOnly: 'give --root-only',
  },
};

export const DISCLOSE_WORDING: Wording = { ...CLI_WORDING, lacks: ['rootOnly', 'recorder'] };

export const ERASE_WORDING: Wording = {
  ...CLI_WORDING,
  next: { ...CLI_WORDING.next, giveReceiptOrLog: 'give --receipts or --log' },
  lacks: ['offline', 'rootOnly', 'recorder'],
};
