import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { equalBytes, formatTrustFile, MAX_TRUST_FILE_LENGTH } from '#tlog';
import { Picker, SaveButton } from '../parts/files.js';
import { counted } from '../parts/format.js';
import { Icon } from '../parts/icon.js';
import { Failure } from '../parts/loading.js';
import { readText } from '../parts/read-text.js';
import { Text } from '../parts/text.js';
import { readTrust, type Trust } from './trust.js';

interface TrustBarProps {
  readonly trust?: Trust;
  /** What the log that serves the page proposes. */
  readonly proposed?: Trust;
  readonly onChoose: (trust: Trust | undefined) => void;
}

export function TrustBar({ trust, proposed, onChoose }: TrustBarProps): VNode {
  const [error, setError] = useState<Error>();
  const choose = async ([file]: File[]): Promise<void> => {
    if (file === undefined) return;
    try {
      onChoose(readTrust(await readText(file, MAX_TRUST_FILE_LENGTH), file.name));
      setError(undefined);
    } catch (cause) {
      setError(new Error(`${file.name} was not taken: ${(cause as Error).message}`));
    }
  };
  const served = proposed?.file.logs[0]?.key;
  const listed = served && trust?.file.logs.some(({ key }) => equalBytes(key.publicKey, served.publicKey));

  return (
    <aside class="trust" aria-label="Trust">
      <div class="column">
        <Icon name="key" />
        {trust ? <Keys trust={trust} /> : <p>No key is trusted yet.</p>}
        <div class="actions">
          <Picker primary={!trust} onPick={(files) => void choose(files)}>
            Choose a trust file
          </Picker>
          {trust?.name !== undefined && <button onClick={() => onChoose(undefined)}>Forget it</button>}
        </div>
        {error && <Failure error={error} />}
        {listed === false && (
          <p class="notice warn">Your trust file does not list the key that this log shows.</p>
        )}
      </div>
    </aside>
  );
}

function Keys({ trust: { file, name, text } }: { trust: Trust }): VNode {
  const { key } = file.logs[0]!;
  return (
    <details>
      <summary>
        Trusting key{' '}
        <code>
          <Text>{`${key.name}+${key.id}`}</Text>
        </code>
        {file.logs.length > 1 && ` and ${counted(file.logs.length - 1, 'other')}`}, from{' '}
        <strong>
          {name === undefined ? (
            'the log itself'
          ) : (
            <>
              your file <Text>{name}</Text>
            </>
          )}
        </strong>
      </summary>
      <p>
        {name === undefined
          ? 'A false log would propose a false key. Compare all of it with one that reached you another way.'
          : 'All that is shown as verified was checked against these keys, and no others.'}
      </p>
      <pre>
        <Text>{formatTrustFile(file)}</Text>
      </pre>
      {name === undefined && (
        <SaveButton name="trust.txt" text={text}>
          Download this trust file
        </SaveButton>
      )}
    </details>
  );
}
