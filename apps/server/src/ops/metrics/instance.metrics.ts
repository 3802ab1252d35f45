import { Injectable } from '@nestjs/common';
import { packageManifest } from '#service';
import { RequestLogger } from '../../api/http/request-logger.js';
import { Halt } from '../../log/halt.js';
import { LogHead } from '../../log/head.js';
import { LogIdentity } from '../../log/identity.js';
import { PAUSE_CODES, WritePause } from '../../log/write-pause.js';
import { Config } from '../config.js';
import { Readiness } from '../health/readiness.js';
import { Metrics, SECONDS } from './metrics.js';

/** What every instance has: its health, its tree and its requests. */
@Injectable()
export class InstanceMetrics {
  constructor(
    metrics: Metrics,
    { readOnly }: Config,
    { origin }: LogIdentity,
    readiness: Readiness,
    head: LogHead,
    halt: Halt,
    writePause: WritePause,
    requestLogger: RequestLogger,
  ) {
    // The check also brings the tree up to date with the other instances.
    const isReady = (): Promise<boolean> =>
      readiness.check().then(
        () => true,
        () => false,
      );
    metrics.collect(isReady, {
      info: {
        help: 'Always 1. The labels say what this instance is.',
        labels: ['origin', 'version', 'read_only'],
        read: () => [[{ origin, version: packageManifest().version, read_only: String(readOnly) }, 1]],
      },
      ready: { help: '1 if /readyz would answer 200.', read: Number },
      halted: { help: '1 while the database contradicts the log.', read: () => Number(halt.isHalted) },
      writes_paused: {
        help: 'For each reason to take no writes, 1 while it applies.',
        labels: ['code'],
        read: () => PAUSE_CODES.map((code) => [{ code }, Number(writePause.has(code))]),
      },
      damaged_blocks: { help: 'Blocks of 256 entries known to be damaged.', read: () => halt.damage.length },
      tree_size: { help: 'Entries in the log.', read: () => head.current.tree.size },
    });

    metrics.collect(() => requestLogger, {
      http_requests_total: {
        help: 'Requests that were answered.',
        labels: ['route', 'status'],
        read: ({ replies }) =>
          [...replies].flatMap(([route, statuses]) =>
            [...statuses].map(([status, count]) => [{ route, status }, count] as const),
          ),
      },
      refusals_total: {
        help: 'Requests, and submissions within batches, that got a problem.',
        labels: ['code'],
        read: ({ refusals }) => [...refusals].map(([code, count]) => [{ code }, count]),
      },
    });
    const reads = metrics.histogram('read_duration_seconds', 'Time to answer a GET.', SECONDS, ['route']);
    requestLogger.onRead = (route, seconds) => reads.observe({ route }, seconds);
  }
}
