import type { VNode } from 'preact';

const PATHS = {
  anchor: 'M12 8a2.7 2.7 0 1 0-.01 0zv13M8.5 11.5h7M4 14c.6 4.4 3.8 7 8 7s7.4-2.6 8-7',
  tick: 'M5.5 12.5l4.5 4.5 8.5-9.5',
  cross: 'M7 7l10 10M17 7L7 17',
  query: 'M8.5 9a3.5 3.5 0 1 1 5 3.2c-1 .5-1.5 1.1-1.5 2.3M12 18.5v.01',
  dash: 'M7 12h10',
  key: 'M10.5 12a3.75 3.75 0 1 0 0 .01zH21v4M17 12v3',
  folder: 'M3 7a2 2 0 0 1 2-2h4l2 2.5h8a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2z',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
