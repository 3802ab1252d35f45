import { join } from 'node:path';
import { timeVerify } from '../verify.js';
import { measure } from './recorder.js';

const CALLS = 100_000;
/** Hiding costs a hash and a line for each value, which weighs most where values are small. */
const SIZES = { '1 kB': [], '50 B': ['small'] };

export async function hidden({ report, options }) {
  const verified = async (folder) => ({ verify: await timeVerify(folder, join(folder, 'run')) });
  for (const [size, words] of Object.entries(SIZES)) {
    const sides = [[], []];
    for (let round = 0; round < options.rounds; round++) {
      for (const [i, hide] of [['hide'], []].entries()) {
        const result = await measure('recorded-run.js', ['tool', CALLS, ...words, ...hide], {}, verified);
        sides[i].push({ ...result, record: ((result.callMicros + result.sealMicros) * CALLS) / 1e6 });
      }
    }
    const compare = (what, key, unit) => {
      const [first, second] = sides.map((all) => all.map((one) => one[key]).sort((a, b) => a - b));
      const middle = options.rounds >> 1;
      report.ratio(
        `${what} 100,000 calls of ${size}, hidden against plain`,
        first[middle],
        second[middle],
        unit,
      );
    };
    compare('Before the seal, each of', 'callMicros', ' µs');
    compare('Recording and sealing', 'record', ' s');
    compare('The memory for recording', 'megabytes', ' MB');
    compare('`verify` of', 'verify', ' s');
  }
}
