import { expect, it, vi } from 'vitest';
import { newLog, startInstance } from '../../../../test/support/write-path.js';
import { SignerError } from './signing-key.js';
import { readHead, storeLatestCheckpoint } from './tree.store.js';

it('releases nothing before a slow signer has answered, and never goes back for a late answer', async () => {
  const log = await newLog();
  const [first, second] = [await startInstance(log), await startInstance(log)];
  const held = first.holdNextSignature();
  const slow = first.seal('slow');
  const finish = await held;
  expect(first.sizes()).toEqual({ served: 0, guard: 0 });

  expect(await second.seal('quick')).toEqual(['appended', 2]);
  await first.publisher.refresh();
  finish();
  expect(await slow).toEqual(['appended', 1]);
  expect(first.sizes()).toEqual({ served: 2, guard: 2 });
});

it('commits nothing more while the signer fails, and drops a signature that arrives after a halt', async () => {
  const log = await newLog();
  const instance = await startInstance(log);
  const failure = new SignerError('it is down');
  instance.sign.mockRejectedValueOnce(failure).mockRejectedValueOnce(failure);
  await expect(instance.seal('one')).rejects.toBe(failure);
  await expect(instance.seal('two')).rejects.toBe(failure);
  expect((await readHead(log.database.control)).size).toBe(1);
  expect(instance.sizes()).toEqual({ served: 0, guard: 0 });
  expect(await instance.seal('one')).toEqual(['repeat', 1]);

  const held = instance.holdNextSignature();
  const late = instance.seal('two');
  const finish = await held;
  instance.halt.because('the test says so');
  finish();
  await expect(late).rejects.toMatchObject({ code: 'log_halted' });
  expect(instance.sizes()).toEqual({ served: 1, guard: 1 });
});

it('never signs a head that the database lost while the signer was down', async () => {
  const log = await newLog();
  const { control } = log.database;
  const instance = await startInstance(log);
  const { size, time, hash, mac } = await readHead(control);
  instance.sign.mockRejectedValueOnce(new SignerError('it is down'));
  await expect(instance.seal('lost')).rejects.toMatchObject({ code: 'signer_unavailable' });
  await control.query('UPDATE head SET size = $1, time = $2, tree_hash = $3, mac = $4', [
    size,
    time,
    hash,
    mac,
  ]);

  await expect(instance.seal('next')).rejects.toMatchObject({ code: 'log_halted' });
  expect(instance.sizes()).toEqual({ served: 0, guard: 0 });
});

const storedSize = async (log) => (await readHead(log.database.control)).size;
const signedSizes = ({ sign }) => sign.mock.calls.map(([tree]) => tree.size);

it('commits the next batch while one is signed, but no third, and signs each head once', async () => {
  const log = await newLog();
  const instance = await startInstance(log);
  const [firstHeld, secondHeld] = [instance.holdNextSignature(), instance.holdNextSignature()];
  const seals = [instance.seal('one')];
  const finishFirst = await firstHeld;
  seals.push(instance.seal('two'));
  const finishSecond = await secondHeld;
  seals.push(instance.seal('three'));

  // A reader gives up on the signature, and does not ask for another.
  expect((await instance.publisher.refresh()).tree.size).toBe(0);
  expect(await storedSize(log)).toBe(2);
  expect(instance.sizes()).toEqual({ served: 0, guard: 0 });
  finishSecond();
  finishFirst();
  expect(await Promise.all(seals)).toEqual([1, 2, 3].map((size) => ['appended', size]));
  expect(signedSizes(instance)).toEqual([0, 1, 2, 3]);
});

it('refuses the whole queue when a signature fails, and commits none of it', async () => {
  const log = await newLog();
  const instance = await startInstance(log);
  const [firstHeld, secondHeld] = [instance.holdNextSignature(), instance.holdNextSignature()];
  const seal = (run) => instance.seal(run).catch(({ code }) => code);
  const first = seal('one');
  const failFirst = await firstHeld;
  const second = seal('two');
  const failSecond = await secondHeld;
  const queued = seal('three');
  failFirst(new SignerError('it hangs'));
  expect([await first, await queued]).toEqual(['signer_unavailable', 'signer_unavailable']);
  failSecond(new SignerError('it hangs'));
  expect(await second).toBe('signer_unavailable');
  expect(await storedSize(log)).toBe(2);
  expect([await seal('two'), await seal('three')]).toEqual([
    ['repeat', 2],
    ['appended', 3],
  ]);
});

it('stops committing while the guard cannot be written, though the queue never empties', async () => {
  const log = await newLog();
  const instance = await startInstance(log);
  const record = vi.spyOn(instance.publisher.guard, 'record').mockImplementation(() => {
    throw new Error('the disk is full');
  });
  const seals = [];
  instance.sign.mockImplementation((tree) => {
    if (seals.length < 8) seals.push(instance.seal(`run-${seals.length}`).catch(({ code }) => code));
    return log.keys.signer.sign(tree);
  });
  await expect(instance.seal('first')).rejects.toMatchObject({ code: 'database_unavailable' });
  for (const seal of seals) expect(await seal).toBe('database_unavailable');
  expect(seals.length).toBeGreaterThan(2);
  expect(await storedSize(log)).toBeLessThanOrEqual(2);
  expect(instance.sizes()).toEqual({ served: 0, guard: 0 });
  record.mockRestore();
});

it('serves what another instance has signed while its own signer is down, and never says that the log is smaller', async () => {
  const log = await newLog();
  const [broken, working] = [await startInstance(log), await startInstance(log)];
  broken.sign.mockRejectedValue(new SignerError('its token has expired'));
  await working.seal('one');
  expect((await broken.publisher.refresh()).tree.size).toBe(0);
  await expect(broken.publisher.reaching(1)).rejects.toMatchObject({ code: 'signer_unavailable' });
  expect((await broken.publisher.reaching(2)).tree.size).toBe(0);

  const { checkpoint } = working.publisher.current;
  await storeLatestCheckpoint(log.database.control, 1, `${checkpoint}— stranger AAAAAAAA\n`);
  expect((await broken.publisher.refresh()).checkpoint).toBe(checkpoint);
  expect(broken.files.read('released.checkpoint')).toBe(checkpoint);

  // The log's own signature, but on another history.
  await working.seal('two');
  const fork = await log.keys.signer.sign({ size: 2, hash: new Uint8Array(32) });
  await storeLatestCheckpoint(log.database.control, 2, fork);
  expect((await broken.publisher.refresh()).checkpoint).toBe(checkpoint);
  expect(signedSizes(broken)).toEqual([0, 1]);
});
