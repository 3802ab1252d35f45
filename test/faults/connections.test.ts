import { expect, it } from 'vitest';
import { newSeal, rootOf, startLoad, until } from './load.js';
import { startProxiedScene } from './scene.js';

// Lets a test keep a commit waiting, after Postgres has begun it.
const SLOW_COMMITS = `
  CREATE FUNCTION wait_at_commit() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END $$;
  CREATE CONSTRAINT TRIGGER wait_at_commit AFTER UPDATE ON head INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION wait_at_commit()`;

async function startInstances(instances) {
  const { scene, proxy } = await startProxiedScene();
  return { scene, proxy, logs: instances === 1 ? [scene.first] : [scene.first, await scene.addInstance()] };
}

const CUTS = {
  before: async (held) => held.cut(),
  async during(held, scene) {
    const release = await scene.hold('SELECT pg_advisory_xact_lock(1)');
    void held.forward();
    await until(() => scene.isWaitingFor('advisory'));
    held.cut();
    // The instance's next batch is by now queued behind a commit of its own that it has given up on.
    await until(() => scene.isWaitingFor('transactionid', 'tuple'));
    await release();
  },
  async after(held) {
    await held.forward();
    held.cut();
  },
};

it.for([
  ['single-statement', 1],
  ['locked', 2],
])('survives a connection cut before, during and after a %s commit', async ([path, instances]) => {
  const { scene, proxy, logs } = await startInstances(instances);
  await scene.sql(SLOW_COMMITS);
  const load = startLoad(scene.client, logs);
  for (const cut of Object.values(CUTS)) {
    await load.progress();
    const { failures } = load;
    await cut(await proxy.holdAt(path), scene);
    await until(() => load.failures > failures);
  }
  await load.progress();
  await load.stop();
  await scene.expectSound(logs);
});

it('answers 503 to a commit whose outcome it does not know, and the retry with the truth', async () => {
  const { scene, proxy } = await startInstances(1);
  for (const [moment, status] of [
    ['before', 201],
    ['after', 200],
  ]) {
    const seal = newSeal();
    const holding = proxy.holdAt('single-statement');
    const reply = scene.client.post(scene.first, seal);
    await CUTS[moment](await holding);
    expect((await reply).body).toMatchObject({ status: 503, code: 'database_unavailable' });
    expect((await scene.client.anchor(scene.first, seal)).status).toBe(status);
  }
  expect(await scene.expectSound()).toHaveLength(3);
});

it('survives connections that are cut at any moment, also while they are being set up', async () => {
  const { scene, proxy, logs } = await startInstances(1);
  const load = startLoad(scene.client, logs);
  for (let round = 0; round < 8; round++) {
    await load.progress(4);
    const holding = proxy.holdAt('set-up');
    proxy.cutAll();
    (await holding).cut();
  }
  await load.progress();
  await load.stop();
  await scene.expectSound(logs);
});

// Between a statement and its Sync, none of Postgres's time-outs runs.
it.for(['turn', 'locked', 'single-statement'])(
  'takes the head row from an instance that stalls at the point "%s" of a commit',
  async (path) => {
    const { scene, proxy, logs } = await startInstances(2);
    const [stalled, other] = logs;
    const first = startLoad(scene.client, path === 'single-statement' ? [stalled] : logs);
    await first.progress();
    const held = await proxy.holdAt(path);
    process.kill(stalled.pid, 'SIGSTOP');

    const second = startLoad(scene.client, [other]);
    await second.progress();
    await held.ended;
    process.kill(stalled.pid, 'SIGCONT');
    await first.progress();
    await Promise.all([first.stop(), second.stop()]);
    await scene.expectSound(logs);
  },
);

it.for(['turn', 'locked'])(
  'goes on when an instance is killed at the point "%s" of its turn',
  async (point) => {
    const { scene, proxy, logs } = await startInstances(2);
    const [killed, other] = logs;
    const load = startLoad(scene.client, logs);
    await load.progress();
    const held = await proxy.holdAt(point);
    await killed.kill();
    held.cut();
    await load.progress(16, [other]);
    await killed.start();
    await load.progress();
    await load.stop();
    await scene.expectSound(logs);
  },
);

it.for([1, 2])(
  'chains a run from a mark whose commit went unanswered, with %i instances',
  async (instances) => {
    const { scene, proxy, logs } = await startInstances(instances);
    const mark = (events) => ({ run: 'open', events, root: rootOf(`mark ${events}`) });
    await scene.client.anchor(scene.first, mark(0));
    await scene.client.anchor(logs.at(-1), mark(1));
    await scene.client.anchor(scene.first, mark(2));
    const holding = proxy.holdAt(instances === 1 ? 'single-statement' : 'locked');
    const reply = scene.client.post(scene.first, mark(3));
    await CUTS.after(await holding);
    expect((await reply).status).toBe(503);

    expect((await scene.client.anchor(scene.first, mark(4))).body.entry).toContain('\nprevious 3\n');
    await scene.expectSound(logs);
  },
);
