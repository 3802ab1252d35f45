// The program for `holdfast hook --out`: see launcher.cts.
import { folderDestination } from '#hooks';
import { runHook } from './arguments.js';
import { logOf, policyOf, type FolderFlags } from './flags.js';

runHook<FolderFlags>((agent, flags) =>
  folderDestination({
    agent,
    out: flags.out,
    runPrefix: flags.runPrefix,
    hide: flags.hide,
    log: () => logOf(flags),
    policyPath: flags.policy,
    policy: () => policyOf(flags),
    background: [...process.argv.slice(1, 3), '--background', ...process.argv.slice(3)],
  }),
);
