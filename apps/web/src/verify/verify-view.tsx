import type { VNode } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { showName } from '#bundle';
import { Picker } from '../parts/files.js';
import { counted, formatCount } from '../parts/format.js';
import { Heading } from '../parts/frame.js';
import { Icon } from '../parts/icon.js';
import { Failure } from '../parts/loading.js';
import { Text } from '../parts/text.js';
import type { Trust } from '../trust/trust.js';
import { DemandForm, NO_DEMANDS } from './demand-form.js';
import { useDrop } from './drop.js';
import { Explanation } from './explanation.js';
import { sortFiles, type GivenBundle } from './given-files.js';
import type { ReachableLog } from './worker-protocol.js';
import { Result } from './result.js';

interface VerifyViewProps {
  readonly trust: readonly Trust[];
  readonly log?: ReachableLog;
  readonly hidden?: boolean;
  readonly onDrop?: () => void;
}

interface Choice {
  readonly bundles: readonly GivenBundle[];
  readonly bundle?: GivenBundle;
  readonly receipt?: File;
  readonly error?: Error;
}

export function VerifyView({ trust, log, hidden, onDrop }: VerifyViewProps): VNode {
  const [{ bundles, bundle, receipt, error }, setChoice] = useState<Choice>({ bundles: [] });
  const [demands, setDemands] = useState(NO_DEMANDS);
  const setReceipt = (receipt?: File): void => setChoice((old) => ({ ...old, receipt, error: undefined }));
  const take = async (files: Map<string, File> | Promise<Map<string, File>>): Promise<void> => {
    try {
      const { bundles, receipt } = sortFiles(await files);
      const [bundle] = bundles;
      if (bundle === undefined) return setReceipt(receipt);
      setChoice((old) => {
        // Another bundle's receipt would fail this one.
        const kept = (old.bundle ?? bundle).name === bundle.name ? old.receipt : undefined;
        return { bundles, bundle, receipt: bundle.receipt ?? kept };
      });
    } catch (error) {
      // An earlier verdict must not pass for the verdict on these files.
      setChoice({ bundles: [], error: error as Error });
    }
  };
  const hovering = useDrop((files) => {
    onDrop?.();
    void take(files);
  });

  const hasTrust = trust.length > 0;
  const origins = [...new Set(trust.flatMap(({ file }) => file.logs.map(({ key }) => key.name)))];
  // The list of logs is made anew, with none chosen.
  useEffect(() => setDemands((old) => (old.origin ? { ...old, origin: '' } : old)), [origins.join()]);
  const job = useMemo(
    () =>
      hasTrust && bundle
        ? {
            files: bundle.files,
            receipt,
            trust: trust.map(({ text, name }) => ({ text, name })),
            demands,
            log,
          }
        : undefined,
    [trust, bundle, receipt, demands, log?.origin],
  );

  return (
    <div hidden={hidden}>
      {!hidden && <Heading title="Verify a bundle" />}
      <p class="lead">The bundle is read in this browser, and its files go nowhere.</p>
      <div class="workbench">
        <div class="panel">
          <div class={hovering ? 'drop hovering' : 'drop'}>
            <Icon name="folder" />
            <p>Drop a bundle’s folder here, with its receipt{log && ' or without'}.</p>
            <Picker
              folder
              primary={hasTrust && !bundle}
              onPick={(files) => void take(new Map(files.map((file) => [file.webkitRelativePath, file])))}
            >
              Choose a folder
            </Picker>
            <Picker onPick={([file]) => setReceipt(file)}>Choose a receipt</Picker>
          </div>
          {bundles.length > 1 && (
            <label class="field">
              One of {counted(bundles.length, 'bundle')}
              <select
                value={bundles.indexOf(bundle!)}
                onChange={({ currentTarget: { selectedIndex } }) => {
                  const bundle = bundles[selectedIndex]!;
                  setChoice({ bundles, bundle, receipt: bundle.receipt });
                }}
              >
                {bundles.map(({ name }, i) => (
                  <option value={i}>{showName(name)}</option>
                ))}
              </select>
            </label>
          )}
          {bundle && <Chosen kind="Bundle" name={bundle.name} onRemove={() => setChoice({ bundles: [] })} />}
          {receipt && <Chosen kind="Receipt" name={receipt.name} onRemove={() => setReceipt()} />}
          <DemandForm
            origins={origins}
            canAskLog={log !== undefined}
            onChange={(changed) => setDemands((old) => ({ ...old, ...changed }))}
          />
        </div>
        <div>
          {error && <Failure error={error} />}
          {!hasTrust && <p class="notice warn">Choose a trust file, above. It says which log to believe.</p>}
          {job && bundles.length > 1 && (
            <p class="notice warn">
              This verdict is on <Text>{bundle!.name}</Text> alone. Each of the {formatCount(bundles.length)}{' '}
              bundles is checked only when you choose it from the list.
            </p>
          )}
          {job ? (
            <Result job={job} ownKey={trust[0]?.name !== undefined} />
          ) : (
            <Explanation canAskLog={!!log} />
          )}
        </div>
      </div>
    </div>
  );
}

function Chosen({ kind, name, onRemove }: { kind: string; name: string; onRemove: () => void }): VNode {
  return (
    <p class="chosen">
      <span class="muted">{kind}</span>
      <Text>{name}</Text>
      <button aria-label={`Remove the ${kind.toLowerCase()}`} onClick={onRemove}>
        <Icon name="cross" />
      </button>
    </p>
  );
}
