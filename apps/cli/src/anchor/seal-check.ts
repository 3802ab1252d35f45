import { DiskFolder, folderFiles } from '#bundle/node';
import type { Anchor } from '#client';
import { UnverifiedError } from '#recorder';
import {
  BesideFinder,
  decisiveProblems,
  verifyBundle,
  verifyRoot,
  type Verdict,
  type VerifyOptions,
} from '#verify';
import type { Target } from '../flags/targets.js';

const MARKS_UNAVAILABLE = {
  code: 'marks_unavailable',
  standing: 'could_not_tell',
  message: "the run's marks could not be fetched from the log",
} as const;

/**
 * Runs `verify` on what was sealed. It comes after the seal, since only a seal stops further marks, and reads the
 * bundle again, since that may have changed while the log was waited for.
 */
export class SealCheck {
  /** A log that does not give marks is not waited for again for each bundle. */
  private lacksMarks = false;

  private readonly finder: BesideFinder;

  constructor(
    private readonly options: Pick<VerifyOptions, 'trust' | 'log'>,
    receipts: string | undefined,
  ) {
    this.finder = new BesideFinder({
      receiptsFolder: receipts === undefined ? undefined : new DiskFolder(receipts),
    });
  }

  /** Throws unless it passes. `receipt` is the text that will be on disk. */
  async run(target: Target, { entry }: Anchor, receipt: string): Promise<Verdict> {
    if (this.lacksMarks && target.kind === 'bundle' && entry.previous !== undefined)
      throw new UnverifiedError(MARKS_UNAVAILABLE);
    const options = { ...this.options, receipt: { text: receipt } };
    const verdict = await (target.kind === 'root'
      ? verifyRoot(target.root, options)
      : this.bundleVerdict(target.path, options));
    if (verdict.ok) return verdict;
    this.lacksMarks ||= verdict.code === MARKS_UNAVAILABLE.code;
    // The problem itself, since the verdict's message advises options that `anchor` lacks.
    const problem = decisiveProblems(verdict.checks)[0]!;
    throw new UnverifiedError(problem.code === MARKS_UNAVAILABLE.code ? MARKS_UNAVAILABLE : problem);
  }

  /** Erasures are looked for only where values are missing, to tell erased ones from withheld ones. */
  private async bundleVerdict(path: string, options: VerifyOptions): Promise<Verdict> {
    const verdict = await verifyBundle(folderFiles(path), options);
    if (!verdict.values?.withheld) return verdict;
    const erasures = (await this.finder.find([{ folder: new DiskFolder(path) }])).bundles[0]!.erasures;
    return erasures ? verifyBundle(folderFiles(path), { ...options, erasures }) : verdict;
  }
}
