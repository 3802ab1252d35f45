import type { VNode } from 'preact';
import { quote } from '#tlog';
import type { DemandFields } from './worker-protocol.js';
import { LABELS } from './wording.js';

export const NO_DEMANDS: DemandFields = {
  recorder: '',
  run: '',
  origin: '',
  recorderKey: '',
  before: '',
  rootOnly: false,
  offline: false,
};

interface DemandFormProps {
  /** Of the trusted logs. */
  readonly origins: readonly string[];
  readonly canAskLog: boolean;
  /** Called when a field is left, not at each key: a demand may be sent to the log. */
  readonly onChange: (changed: Partial<DemandFields>) => void;
}

export function DemandForm({ origins, canAskLog, onChange }: DemandFormProps): VNode {
  const field = (name: keyof DemandFields, placeholder?: string): VNode => (
    <label class="field">
      {LABELS[name]}
      <input
        type="text"
        placeholder={placeholder}
        autocapitalize="off"
        autocomplete="off"
        spellcheck={false}
        onChange={({ currentTarget }) => onChange({ [name]: currentTarget.value })}
      />
    </label>
  );
  const tick = (name: keyof DemandFields): VNode => (
    <label class="tick">
      <input type="checkbox" onChange={({ currentTarget }) => onChange({ [name]: currentTarget.checked })} />
      {LABELS[name]}
    </label>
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
            key={origins.join()}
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
        <summary>More options</summary>
        {field('recorderKey', 'base64; several, with spaces between')}
        {field('before', '2026-12-25T16:00:00Z')}
        {tick('rootOnly')}
        {canAskLog && tick('offline')}
      </details>
    </fieldset>
  );
}
