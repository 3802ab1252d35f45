import { generateKeyPairSync, randomBytes, sign, verify } from 'node:crypto';
import { addRecorder, startHoldfast } from '../systems/holdfast.js';

const ORIGIN = 'log.example.com/agents';
const STATEMENT_SIZE = 160;

export async function signed(bench) {
  const keys = generateKeyPairSync('ed25519');
  const native = nativeVerifyRate(keys, Math.min(2, bench.options.seconds));
  const jwk = keys.privateKey.export({ format: 'jwk' });
  const [publicKey, seed] = [jwk.x, jwk.d].map((text) => Buffer.from(text, 'base64url').toString('base64'));
  const start = async () => {
    const log = await startHoldfast(bench, { flags: ['--origin', ORIGIN] });
    await addRecorder(log, { name: 'signer', publicKey });
    return log;
  };
  const plan = {
    clients: 256,
    signer: { recorder: 'signer', origin: ORIGIN, seed },
    // All are signed beforehand. A server that gets through them ends the window early.
    requests: Math.ceil(1.5 * native * (bench.warmup + bench.options.seconds)),
  };
  const [{ rate, rounds }] = await bench.compare('256 clients, signed', plan, [{ start }]);
  const ratios = rounds.map((round) => round.rate / native);
  bench.report.ratio('Signed: rate against Ed25519 on one thread', rate, native, '/s', ratios);
}

/** By this process's CPU time, so that a busy machine cannot lower the bar. */
function nativeVerifyRate({ publicKey, privateKey }, seconds) {
  const statement = randomBytes(STATEMENT_SIZE);
  const signature = sign(null, statement, privateKey);
  const before = process.cpuUsage();
  let verified = 0;
  for (const end = performance.now() + seconds * 1000; performance.now() < end;)
    verified += Number(verify(null, statement, publicKey, signature));
  const { user, system } = process.cpuUsage(before);
  return (verified * 1e6) / (user + system);
}
