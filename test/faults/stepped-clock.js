// Preloaded into an instance: each SIGUSR2 moves its wall clock by the next of CLOCK_STEPS, in milliseconds.
const steps = process.env.CLOCK_STEPS.split(',').map(Number);
const realNow = Date.now;
let offset = 0;

Date.now = () => realNow() + offset;
process.on('SIGUSR2', () => {
  offset += steps.shift();
  console.log(`clock offset ${offset}.`);
});
