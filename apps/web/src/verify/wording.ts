import type { DemandFields } from './messages.js';

export const LABELS: Record<keyof DemandFields, string> = {
  recorder: 'Recorder',
  run: 'Run',
  origin: 'Log',
  recorderKey: 'Recorder’s key',
  before: 'Sealed before',
  rootOnly: 'Check the root only',
  offline: 'Do not ask the log',
};

/** The verifier's advice names flags of the command line. The page has other controls. */
const PHRASES = [
  [/^--root-only$/, 'only the root was to be checked'],
  [
    ', and --offline forbids asking the log; give --receipt, or drop --offline',
    ', and the log was not asked; give the receipt',
  ],
  ['because of --offline', 'since the log was not asked'],
  [
    ', and the trust file gives no URL for the log; give --receipt or --log',
    ', and the log of this page is not one to ask; give the receipt',
  ],
  ['the trust file gives no URL for the log, nor does --log', 'they lie in another log than this page’s'],
  ['give the first as --log', 'use the page of the first'],
  ['give --offline', `tick “${LABELS.offline}” under “More options”`],
  ['give --root-only', `tick “${LABELS.rootOnly}” under “More options”`],
  [/(?<![^ ])--recorder-key\b/g, `“${LABELS.recorderKey}”`],
  [/(?<![^ ])--recorder\b/g, `“${LABELS.recorder}”`],
  [/(?<![^ ])--run\b/g, `“${LABELS.run}”`],
  [/(?<![^ ])--origin\b/g, `“${LABELS.origin}”`],
] as const;

export function forPage(message: string): string {
  return PHRASES.reduce((text, [flagged, plain]) => text.replace(flagged, plain), message);
}
