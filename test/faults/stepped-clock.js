// Preloaded into an instance: its wall clock starts CLOCK_OFFSET milliseconds off, and each SIGUSR2 moves it by the
// next of CLOCK_STEPS.
import { onSignal } from '../support/on-signal.js';

const steps = process.env.CLOCK_STEPS?.split(',').map(Number);
const realNow = Date.now;
let offset = Number(process.env.CLOCK_OFFSET ?? 0);

Date.now = () => realNow() + offset;
onSignal('SIGUSR2', () => {
  offset += steps.shift();
  console.log(`clock offset ${offset}.`);
});
