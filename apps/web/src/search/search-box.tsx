import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { maskTokens } from '#anchor';

export function SearchBox({
  searched,
  onSearch,
}: {
  searched: string;
  onSearch: (text: string) => void;
}): VNode {
  const [text, setText] = useState(searched);
  useEffect(() => setText(searched), [searched]);
  const search = (event: Event): void => {
    event.preventDefault();
    // A token pasted by mistake must reach neither the browser's history nor the log.
    onSearch(maskTokens(text.trim()));
  };
  return (
    <form role="search" onSubmit={search}>
      <input
        type="search"
        aria-label="Root, recorder, run or entry number"
        placeholder="Root, recorder or run"
        autocapitalize="off"
        autocomplete="off"
        spellcheck={false}
        value={text}
        onInput={({ currentTarget }) => setText(currentTarget.value)}
      />
      <button>Search</button>
    </form>
  );
}
