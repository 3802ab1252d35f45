import type { Omission, Standing } from '#verify';
import { worstExitStatus } from '../output/failure.js';
import { but, count, finish, warn, type OutputOptions } from '../output/print.js';
import { headline, HEADINGS, type Result } from '../verify/report.js';
import { EXIT_STATUSES } from '../verify/run.js';

const MAX_LISTED = 20;

export interface Exported extends Result {
  /** In the zip. */
  readonly path: string;
  readonly inTheClear: number;
}

interface Export {
  readonly out: string;
  readonly exported: readonly Exported[];
  readonly omissions: readonly Omission[];
  readonly passedOver: readonly string[];
  readonly unreadZips: number;
}

export function report(
  { out, exported, omissions, passedOver, unreadZips }: Export,
  options: OutputOptions,
): void {
  const verdicts = exported.map(({ name, verdict: { standing, code, message } }) => ({
    standing,
    code,
    message: `${name}: ${message}`,
  }));
  const gaps = omissions.flatMap(({ standing, code, message }) =>
    standing ? { standing, code, message } : [],
  );
  const worst = worstOf([...verdicts, ...gaps]);
  const inTheClear = exported.reduce((sum, each) => sum + each.inTheClear, 0);
  if (inTheClear > 0) {
    warn(
      `warning: ${out} holds ${count(inTheClear, 'hidden value')} in the clear, beyond the reach of a later erasure; "holdfast disclose" hands over only some`,
    );
  }

  const { standing } = worstOf(verdicts);
  const failing = exported.filter(({ verdict }) => !verdict.ok);
  const partly = exported.filter(({ verdict }) => verdict.unchecked.length > 0);
  const whole = exported.filter(({ verdict }) => verdict.ok && verdict.unchecked.length === 0);
  const caveats = [
    gaps.length > 0 && `${count(gaps.length, 'thing')} could not be included`,
    partly.length > 0 && `something is left unchecked in ${partly.length}`,
    passedOver.length > 0 && `${count(passedOver.length, 'path')} had to be passed over`,
    unreadZips > 0 && `${count(unreadZips, 'zip')} nearby had to be passed over`,
  ].filter((caveat) => caveat !== false);
  const outcome = failing.length === 0 ? 'verify as OK' : `get the verdict ${HEADINGS[standing]}`;
  const lines = [
    `Wrote ${out} with ${count(exported.length, 'bundle')}. Offline, under this trust file, it will ${outcome}${but(caveats)}.`,
    '',
    ...shortened([...failing, ...partly, ...whole].map(headline)),
    ...shortened(
      omissions
        .toSorted((a, b) => Number(!a.standing) - Number(!b.standing))
        .map(({ message }) => `Left out: ${message}.`),
    ),
    ...shortened(
      exported.flatMap(({ name, verdict }) => verdict.notes.map((note) => `Note on ${name}: ${note}.`)),
    ),
  ];
  const json = {
    ...(worst.standing !== 'holds' && { code: worst.code, message: worst.message }),
    out,
    standing,
    valuesInTheClear: inTheClear,
    results: exported.map(({ name, path, verdict }) => ({ bundle: name, path, ...verdict })),
    leftOut: omissions.map(({ bundle, what, code, message }) => ({ bundle, what, code, message })),
    ...(passedOver.length > 0 && { passedOver }),
  };
  finish({ exitStatus: EXIT_STATUSES[worst.standing], json, lines }, options);
}

function worstOf<Each extends { readonly standing: Standing }>(all: readonly Each[]): Each {
  const status = worstExitStatus(all.map(({ standing }) => EXIT_STATUSES[standing]));
  return all.find(({ standing }) => EXIT_STATUSES[standing] === status)!;
}

function shortened(lines: readonly string[]): readonly string[] {
  const rest = lines.length - MAX_LISTED;
  return rest > 0 ? [...lines.slice(0, MAX_LISTED), `… and ${rest} more, which --json lists.`] : lines;
}
