// What runs in the thread that start-in-thread.ts makes. An error that is thrown here reaches that file with its members.
import { once } from 'node:events';
import { parentPort, workerData } from 'node:worker_threads';
import { startServer, type ServerFlags } from '#server';

export type ServerState = Omit<Awaited<ReturnType<typeof startServer>>, 'close'>;
export type ServerMessage = 'starting' | ServerState;

const parent = parentPort!;
const tell = (message: ServerMessage): void => parent.postMessage(message);

const { close, ...state } = await startServer(workerData as ServerFlags, process.env, () => tell('starting'));
tell(state);
await once(parent, 'message');
await close();
