import type { VNode } from 'preact';
import { Picker } from '../parts/files.js';
import { counted } from '../parts/format.js';
import { Icon } from '../parts/icon.js';
import { Text } from '../parts/text.js';
import { topNames, type Given } from './given.js';

const MAX_LISTED = 4;

interface DropZoneProps {
  readonly given?: Given;
  readonly isHovering: boolean;
  /** Nothing else is needed first. */
  readonly isNext: boolean;
  readonly onPick: (files: File[]) => void;
  readonly onRemove: (name?: string) => void;
}

export function DropZone({ given, isHovering, isNext, onPick, onRemove }: DropZoneProps): VNode {
  const names = given ? topNames(given) : [];
  return (
    <>
      <div class={isHovering ? 'drop hovering' : 'drop'}>
        <Icon name="folder" />
        <p>Drop a zip, a bundle’s folder or a folder of bundles here, with any receipts.</p>
        <Picker multiple primary={isNext} onPick={onPick}>
          Choose a zip or receipt
        </Picker>
        <Picker folder onPick={onPick}>
          Choose a folder
        </Picker>
      </div>
      {names.length > MAX_LISTED ? (
        <Chosen
          name={counted(names.length, 'file and folder', 'files and folders')}
          onRemove={() => onRemove()}
        />
      ) : (
        names.map((name) => <Chosen name={name} onRemove={() => onRemove(name)} />)
      )}
    </>
  );
}

export function Chosen({ name, onRemove }: { name: string; onRemove: () => void }): VNode {
  return (
    <p class="chosen">
      <Text>{name}</Text>
      <button aria-label={`Remove ${name}`} onClick={onRemove}>
        <Icon name="cross" />
      </button>
    </p>
  );
}
