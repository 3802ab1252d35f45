// The program for `holdfast hook --collector`: see launcher.cts.
import { collectorDestination } from '#hooks';
import { collectorToken } from './answer.js';
import { runHook } from './arguments.js';
import type { CollectorFlags } from './flags.js';

runHook<CollectorFlags>((agent, flags) =>
  collectorDestination({ agent, url: flags.collector, token: collectorToken(), hide: flags.hide }),
);
