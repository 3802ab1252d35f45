import { expect, it } from 'vitest';
import { settingReader } from '#service';
import { readWitnessSettings } from './settings.js';

const witnesses = [
  { name: 'near', url: 'http://localhost:6963' },
  { name: 'far', url: 'https://witness.example' },
];
const read = (flags, env = {}) => readWitnessSettings(settingReader(env, 'HOLDFAST_'), flags, { witnesses });

it.each([
  [{}, {}, [Infinity, 8640]],
  [{ witnessRate: ['288'] }, {}, [288, 288]],
  [{ witnessRate: ['far=Unlimited', '288'] }, {}, [288, Infinity]],
  [{}, { HOLDFAST_WITNESS_RATE: ' near=1440\r\n far=86400 ' }, [1440, 86400]],
])('%j and %j give the rates %j', (flags, env, rates) => {
  expect([...read(flags, env).requestsPerDay.values()]).toEqual(rates);
});

it.each([
  [{ witnessRate: ['far=86,400'] }, 'plain digits'],
  [{ witnessRate: ['86 400'] }, 'two rates for all'],
  [{ witnessRate: ['1'] }, 'requests a day'],
  [{ witnessRate: ['Far=288'] }, '--witness-rate names "Far"'],
  [{ overruleWitness: ['gone'] }, '--overrule-witness names "gone"'],
  [{ witnessWait: '1m' }, 'whole number of seconds'],
])('%j is refused', (flags, message) => {
  expect(() => read(flags)).toThrow(message);
});
