import type { VNode } from 'preact';
import { formatEntry } from '#anchor';
import { inclusionSpans, leafHash, nodeHash, toBase64 } from '#tlog';
import { basisOf } from '../log/basis.js';
import type { EntryProof } from '../log/served-log.js';
import { counted, formatCount } from '../parts/format.js';
import { Panel } from '../parts/panel.js';

/** Drawn from the leaf upwards: each row's two hashes give the one above. */
export function InclusionPath({
  proof: { index, entry, checkpoint, receipt },
}: {
  proof: EntryProof;
}): VNode {
  let hash = leafHash(formatEntry(entry));
  const rows = inclusionSpans(index, checkpoint.size).map(({ start, end }, level) => {
    const [own, sibling] = [hash, receipt.inclusion[level]!];
    const later = start > index;
    hash = later ? nodeHash(own, sibling) : nodeHash(sibling, own);
    const covers = counted(end - start, later ? 'later entry' : 'earlier entry', later ? 'later' : 'earlier');
    return (
      <li class={later ? 'later' : 'earlier'}>
        <Node kind={level === 0 ? 'end' : 'derived'} hash={own} label={level === 0 ? `entry ${index}` : ''} />
        <Node kind="given" hash={sibling} label={covers} />
      </li>
    );
  });
  return (
    <Panel title="Inclusion path" basis={basisOf(checkpoint)}>
      <ol class="path">
        <li>
          <Node kind="end" hash={hash} label={`tree of ${formatCount(checkpoint.size)}`} />
        </li>
        {rows.toReversed()}
      </ol>
      <p class="hint">
        {rows.length === 0
          ? 'The entry is alone in this tree, so its hash is the tree hash that the log signed.'
          : 'The log gave the hashes at the sides. From them and the entry, this browser worked out those in the middle, up to the tree hash that the log signed.'}
      </p>
    </Panel>
  );
}

function Node({ kind, hash, label }: { kind: string; hash: Uint8Array; label: string }): VNode {
  const text = toBase64(hash);
  return (
    <span class={`node ${kind}`} title={text}>
      <code>{text.slice(0, 8)}</code> {label && <small>{label}</small>}
    </span>
  );
}
