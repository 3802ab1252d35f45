import { RECORDER_NAME, RUN_NAME } from '#anchor';

export interface RunName {
  readonly recorder: string;
  readonly run: string;
}

/**
 * What was probably meant by a run typed as reports print it, with its recorder in front. It is only ever suggested:
 * `local/refund/4711` is a valid name too, and taking one for the other would let a second seal pass for the first.
 */
export function splitRunName({ recorder, run }: Partial<RunName>): RunName | undefined {
  const [, first = '', rest = ''] = /^([^/]+)\/(.+)$/.exec(run?.trim() ?? '') ?? [];
  const meant = first.toLowerCase();
  const isRecorder =
    recorder === undefined ? RECORDER_NAME.test(meant) : meant === recorder.trim().toLowerCase();
  return isRecorder && RUN_NAME.test(rest) ? { recorder: meant, run: rest } : undefined;
}
