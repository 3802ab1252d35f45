import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatCount } from '../parts/format.js';
import { Busy } from '../parts/loading.js';
import { Text } from '../parts/text.js';
import type { Verification } from './verification.js';
import type { Progress } from './worker/protocol.js';

export function Working({
  verification,
  doing = 'Checking…',
}: {
  verification: Verification;
  doing?: string;
}): VNode {
  const [progress, setProgress] = useState<Progress>();
  verification.onProgress = setProgress;
  return (
    <div class="working">
      <Busy>{doing}</Busy>
      <progress aria-label="Progress" max={progress?.total} {...(progress && { value: progress.done })} />
      {progress && (
        <p class="hint">
          {progress.unit === 'file' ? 'File' : 'Bundle'} {formatCount(progress.done + 1)} of{' '}
          {formatCount(progress.total)}: <Text>{progress.name}</Text>
        </p>
      )}
    </div>
  );
}
