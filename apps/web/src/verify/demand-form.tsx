import type { VNode } from 'preact';
import { quote } from '#tlog';
import { Picker } from '../parts/files.js';
import { TextField } from '../parts/text-field.js';
import { Chosen } from './drop-zone.js';
import { LABELS } from './wording.js';
import type { DemandFields } from './worker/protocol.js';

export const NO_DEMANDS: DemandFields = {
  recorder: '',
  run: '',
  origin: '',
  recorderKey: '',
  before: '',
  expect: '',
  policy: undefined,
  requireManifest: false,
  requireMarks: false,
  requireValues: false,
  rootOnly: false,
  offline: false,
};

type NameOf<Kind> = {
  [Name in keyof DemandFields]-?: DemandFields[Name] extends Kind ? Name : never;
}[keyof DemandFields];

interface DemandFormProps {
  readonly fields: DemandFields;
  /** Of the trusted logs. */
  readonly origins: readonly string[];
  readonly canAskLog: boolean;
  /** At each key. Nothing is checked yet, since a demand may be sent to the log. */
  readonly onType: (changed: Partial<DemandFields>) => void;
  readonly onChange: (changed: Partial<DemandFields>) => void;
}

export function DemandForm({ fields, origins, canAskLog, onType, onChange }: DemandFormProps): VNode {
  const field = (name: NameOf<string>, placeholder?: string): VNode => (
    <TextField
      label={LABELS[name]}
      value={fields[name]}
      placeholder={placeholder}
      onType={(text) => onType({ [name]: text })}
      onKeyDown={({ key }) => key === 'Enter' && onChange({})}
      onBlur={() => onChange({})}
    />
  );
  const tick = (name: NameOf<boolean>): VNode => (
    <label class="tick">
      <input
        type="checkbox"
        checked={fields[name]}
        onChange={({ currentTarget }) => onChange({ [name]: currentTarget.checked })}
      />
      {LABELS[name]}
    </label>
  );
  // They count when they are folded away too.
  const inUse = Object.entries(fields).filter(
    ([name, value]) => value && !['recorder', 'run', 'origin'].includes(name),
  );
  return (
    <fieldset>
      <legend>Which run should it be?</legend>
      <p class="hint">Optional. Without both, the verdict does not say which run this is.</p>
      {field('recorder')}
      {field('run')}
      {origins.length > 1 && (
        <label class="field">
          {LABELS.origin}
          <select
            value={fields.origin}
            onChange={({ currentTarget }) => onChange({ origin: currentTarget.value })}
          >
            <option value="">Any trusted log</option>
            {origins.map((origin) => (
              <option value={origin}>{quote(origin)}</option>
            ))}
          </select>
        </label>
      )}
      <details>
        <summary>
          <span>More options</span> {inUse.length > 0 && <span class="tag">{inUse.length} in use</span>}
        </summary>
        {field('recorderKey', 'base64; one or several')}
        {field('before', '2026-12-25T16:00:00Z')}
        {field('expect', '64 hex digits')}
        {fields.policy ? (
          <Chosen name={fields.policy.name} onRemove={() => onChange({ policy: undefined })} />
        ) : (
          <Picker onPick={([policy]) => onChange({ policy })}>Choose a policy file</Picker>
        )}
        {tick('requireMarks')}
        {tick('requireValues')}
        {tick('requireManifest')}
        {tick('rootOnly')}
        {canAskLog && tick('offline')}
      </details>
    </fieldset>
  );
}
