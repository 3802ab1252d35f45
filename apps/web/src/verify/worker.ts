// Verifies one bundle off the page's thread, and then hands out its events a page at a time.
import { BundleError, inspectBundle, memoryFiles, showName, type BundleFiles } from '#bundle';
import { HttpLogReader } from '#client';
import { MAX_PROOF_FILE_LENGTH, parseTrustFile } from '#tlog';
import { bundleVerdict, checkOptions, parseTime, type VerifyOptions } from '#verify';
import { readText } from '../parts/read-text.js';
import { RunEvents, type EventPage, type EventQuery } from './events.js';
import type { Answer, Job, Question, Report } from './worker-protocol.js';
import { PAGE_WORDING } from './wording.js';

let verified: { files: BundleFiles; root?: string } | undefined;
let events: Promise<RunEvents> | undefined;

// Recorded where they leave, so that the page can show all that was sent, whoever sent it.
const sent: string[] = [];
const send = fetch;
globalThis.fetch = (url, init) => {
  sent.push((url as URL).href);
  return send(url, init);
};

addEventListener('message', ({ data }: MessageEvent<Question & { id: number }>) => {
  const { id } = data;
  ('job' in data ? verify(data.job) : readEvents(data.events)).then(
    (value) => postMessage({ id, value } satisfies Answer),
    (error: Error) => postMessage({ id, error: error.message } satisfies Answer),
  );
});

async function verify(job: Job): Promise<Report> {
  const held = memoryFiles(job.files);
  const files = { ...held, read: (path: string) => held.read(path).catch(explainUnread(path)) };
  const verdict = await bundleVerdict(files, checkOptions(await optionsOf(job), 'bundle', PAGE_WORDING));
  verified = { files, root: verdict.root };
  return { verdict, sent: sent.map((url) => url.slice(job.log?.url.length)) };
}

async function optionsOf({ trust, receipt, demands, log }: Job): Promise<VerifyOptions> {
  const given = (text: string): string | undefined => text.trim() || undefined;
  const reader = log && new HttpLogReader(log.url);
  return {
    trust: trust.map(({ text, name }) => ({ ...parseTrustFile(text), name: name && showName(name) })),
    receipt: receipt && {
      name: showName(receipt.name),
      text: await readText(receipt, MAX_PROOF_FILE_LENGTH).catch(explainUnread(receipt.name)),
    },
    // Of the trusted logs, the page can reach only its own.
    log: ({ key }) => (key.name === (log?.origin ?? key.name) ? reader : undefined),
    offline: demands.offline || log === undefined,
    rootOnly: demands.rootOnly,
    recorder: given(demands.recorder),
    run: given(demands.run),
    origin: given(demands.origin),
    recorderKey: given(demands.recorderKey)
      ?.split(/[\s,;]+/)
      .filter(Boolean),
    before: given(demands.before) === undefined ? undefined : parseTime(demands.before),
  };
}

/** A second reading, so that the verdict need not wait for it. The root ties it to the first. */
async function readEvents(query: EventQuery): Promise<EventPage> {
  events ??= inspectBundle(verified!.files, { rootOnly: true, records: true }).then(({ root, records }) => {
    if (root !== verified!.root)
      throw new Error('the bundle has changed since it was checked; choose it again');
    return new RunEvents(records!);
  });
  return (await events).page(query);
}

/** A browser refuses to read a file that has changed since it was chosen. */
function explainUnread(path: string): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof DOMException)) throw error;
    throw new BundleError(
      'unreadable',
      `${showName(path)} cannot be read, as happens when it has changed since it was chosen; choose it again`,
    );
  };
}
