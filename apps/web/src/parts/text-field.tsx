import type { ComponentProps, VNode } from 'preact';

type InputProps = Pick<
  ComponentProps<'input'>,
  'value' | 'placeholder' | 'dir' | 'pattern' | 'title' | 'onKeyDown' | 'onBlur'
>;

/** For names and search terms, which a browser must not correct or complete. */
export function TextField({
  label,
  onType,
  ...input
}: InputProps & { label: string; onType: (text: string) => void }): VNode {
  return (
    <label class="field">
      {label}
      <input
        type="text"
        autocapitalize="off"
        autocomplete="off"
        spellcheck={false}
        onInput={({ currentTarget }) => onType(currentTarget.value)}
        {...input}
      />
    </label>
  );
}
