// A loopback proxy between an instance and its Postgres, which can stop a connection at a chosen message.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/** Each says, of one message from the instance, whether it is the point at which to hold. */
const POINTS = {
  // Outside a transaction, it is the Sync after a statement that commits it.
  'single-statement': ({ type, appended, inTransaction }) => type === 'S' && appended && !inTransaction,
  // It has the head row, and is about to send its append.
  turn: ({ type, appended, inTransaction }) => type === 'B' && appended && inTransaction,
  locked: ({ type, text, appended }) => type === 'Q' && text.startsWith('COMMIT') && appended,
  // The COMMIT of its copy, and not those of its migrations.
  move: ({ type, text, analyzed }) => type === 'Q' && text.startsWith('COMMIT') && analyzed,
  'set-up': ({ type, text }) => type === 'Q' && text.startsWith('SET '),
};

export async function startProxy(databaseUrl) {
  const { port, hostname, pathname } = new URL(databaseUrl);
  const cuts = new Set();
  const silencers = new Set();
  let isBlackHole = false;
  let database = pathname;
  let trap;

  const server = createServer({ noDelay: true }, (instance) => {
    const postgres = connect({ port: Number(port), host: hostname, noDelay: true });
    const ended = new Promise((resolve) => postgres.once('close', resolve));
    let held = isBlackHole;
    let silent = isBlackHole;
    let pool;
    const silence = (pools) => {
      if (pools === undefined || pools.includes(pool)) held = silent = true;
    };
    silencers.add(silence);
    const cut = () => {
      cuts.delete(cut);
      silencers.delete(silence);
      instance.destroy();
      postgres.destroy();
    };
    cuts.add(cut);
    postgres.on('error', () => {}).on('close', () => silent || cut());
    // A held connection is as if the network had gone: Postgres does not hear that the instance has left.
    instance.on('error', () => {}).on('close', () => held || cut());
    postgres.on('data', (bytes) => held || instance.write(bytes));

    const describe = sessionReader();
    onMessages(instance, (message, isStartUp) => {
      if (held) return;
      if (isStartUp) {
        const text = message.toString('latin1').replace(pathname.slice(1), database.slice(1));
        pool = /holdfast (\w+)/.exec(text)?.[1];
        return void postgres.write(text, 'latin1');
      }
      const described = describe(message);
      if (!trap?.isPoint(described)) return void postgres.write(message);
      held = true;
      const forward = () => {
        postgres.write(message);
        return Promise.race([new Promise((resolve) => postgres.once('data', resolve)), ended]);
      };
      trap.resolve({ cut, ended, forward });
      trap = undefined;
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const cutAll = () => cuts.forEach((cut) => cut());
  onTestFinished(() => {
    server.close();
    cutAll();
  });

  return {
    url: Object.assign(new URL(databaseUrl), { port: server.address().port }).href,
    cutAll,
    /**
     * Keeps back the next such message, and all that follows it either way. Resolves to `cut()`; `forward()`,
     * which sends that message and waits for Postgres to answer; and `ended`, for when Postgres hangs up.
     */
    holdAt: (point) => new Promise((resolve) => (trap = { isPoint: POINTS[point], resolve })),
    /** Drops all that the open connections, or those of these pools, send either way. They never come back. */
    silence: (pools) => silencers.forEach((silence) => silence(pools)),
    /** Whether new connections are silent from their start. */
    blackHole: (on) => void (isBlackHole = on),
    /** Puts another database of the server, whose name is as long, in this one's place. */
    switchTo(url) {
      database = new URL(url).pathname;
      cutAll();
    },
  };
}

/** A message is a type byte and a length that counts itself; the first has no type. */
function onMessages(socket, handle) {
  let pending = Buffer.alloc(0);
  let typeBytes = 0;
  socket.on('data', (bytes) => {
    pending = Buffer.concat([pending, bytes]);
    while (pending.length >= typeBytes + 4 && pending.length >= typeBytes + pending.readInt32BE(typeBytes)) {
      const end = typeBytes + pending.readInt32BE(typeBytes);
      handle(pending.subarray(0, end), typeBytes === 0);
      pending = pending.subarray(end);
      typeBytes = 1;
    }
  });
}

/** Follows a session far enough to know whether its last statement was an append, and in a transaction. */
function sessionReader() {
  const statements = new Map();
  let appended = false;
  let inTransaction = false;
  let analyzed = false;
  return (message) => {
    const type = message.toString('latin1', 0, 1);
    const text = message.toString('latin1', 5, 4096);
    const [first, second] = text.split('\0', 2);
    if (type === 'P') statements.set(first, second);
    if (type === 'B') appended = /UPDATE head\b/.test(statements.get(second));
    if (type === 'Q' && /^(BEGIN|COMMIT|ROLLBACK)\0/.test(text)) inTransaction = text.startsWith('BEGIN');
    analyzed ||= type === 'Q' && text.startsWith('ANALYZE');
    return { type, text, appended, inTransaction, analyzed };
  };
}
