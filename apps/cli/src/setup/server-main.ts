// What runs in a ServerThread. An error that is thrown here reaches the main thread with its members.
import { parentPort, workerData } from 'node:worker_threads';
import { startServer, type ServerFlags } from '#server';

export type ServerState = Omit<Awaited<ReturnType<typeof startServer>>, 'close'>;
export type ServerNews = 'starting' | ServerState;
export type ServerOrder = 'close' | 'exit';

const parent = parentPort!;
const tell = (news: ServerNews): void => parent.postMessage(news);
const closeOrdered = new Promise<void>((resolve) => {
  parent.on('message', (order: ServerOrder) => (order === 'close' ? resolve() : process.exit())).unref();
});

const { close, ...state } = await startServer(workerData as ServerFlags, process.env, () => tell('starting'));
tell(state);
await closeOrdered;
await close();
