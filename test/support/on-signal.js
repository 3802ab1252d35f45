import { isMainThread } from 'node:worker_threads';

/** For a preloaded file: runs `handler` in the server's thread, which gets no signals of its own. */
export function onSignal(signal, handler) {
  const channel = new BroadcastChannel(signal);
  if (isMainThread) process.on(signal, () => channel.postMessage(signal));
  else channel.addEventListener('message', handler);
  channel.unref();
}
