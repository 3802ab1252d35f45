import { expect, it } from 'vitest';
import { ClockComparison } from './clock-comparison.js';

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const YEAR = 365 * DAY;
const START = Date.UTC(2026, 0, 1);

/** Each clock is given by how far it is from the true time. */
function clocks(ownAtStart = 0) {
  let monotonic = 0;
  const at = (error) => ({ time: START + monotonic + error, monotonic });
  const comparison = new ClockComparison();
  comparison.fault(at(ownAtStart), START - YEAR);
  return {
    pass: (time) => (monotonic += time),
    database: (error) => comparison.noteDatabase(at(error)),
    witness: (name, error) => comparison.noteWitness(name, at(error)),
    fault: (error, lastEntry = START - YEAR) => comparison.fault(at(error), lastEntry),
  };
}

it('allows a minute either way, and no more, against the database', () => {
  const { database, fault } = clocks();
  database(MINUTE);
  expect(fault(0)).toBeUndefined();
  database(-MINUTE - SECOND);
  expect(fault(0)).toMatch("61 s ahead of the database's");
});

it('refuses a jump of a year until it is undone', () => {
  const { pass, fault } = clocks();
  expect(fault(YEAR)).toMatch(/jumped 365 days forward.*wait 4 days/);
  pass(3 * DAY);
  expect(fault(YEAR)).toMatch('jumped');
  expect(fault(0)).toBeUndefined();
});

it.each([
  [10 * MINUTE, 30 * SECOND],
  [10 * HOUR, 6 * MINUTE],
  [-10 * DAY, 30 * SECOND],
])('believes a jump of %i ms that has lasted %i ms', (jump, settle) => {
  const { pass, fault } = clocks();
  fault(jump);
  pass(settle - 1);
  expect(fault(jump)).toMatch('jumped');
  pass(1);
  expect(fault(jump)).toBeUndefined();
});

it('goes on at once when a clock that was long behind the last entry is corrected', () => {
  const { pass, fault } = clocks();
  expect(fault(-YEAR, START)).toMatch('behind the date of its last entry');
  pass(HOUR);
  expect(fault(-YEAR, START)).toMatch('behind the date of its last entry');
  expect(fault(0, START)).toBeUndefined();
});

it('dates nothing in 1970, even in an empty log, and goes on once the clock is set', () => {
  const { fault } = clocks(-START);
  expect(fault(-START, 0)).toMatch('has not been set: it says 1970');
  expect(fault(0, 0)).toBeUndefined();
});

it('begins the wait anew when the clock jumps again', () => {
  const { pass, fault } = clocks();
  fault(10 * MINUTE);
  pass(29 * SECOND);
  fault(20 * MINUTE);
  pass(29 * SECOND);
  expect(fault(20 * MINUTE)).toMatch('jumped');
});

it('does not let a database that jumped too confirm a jump', () => {
  const { database, fault } = clocks();
  database(0);
  fault(0);
  database(YEAR);
  expect(fault(YEAR)).toMatch('jumped');
});

it.each(['database', 'witness'])('believes at once a correction that a %s confirms', (source) => {
  const clock = clocks(-YEAR);
  if (source === 'database') clock.database(0);
  else clock.witness('a', 0);
  expect(clock.fault(-YEAR)).toMatch('365 days behind');
  expect(clock.fault(0)).toBeUndefined();
});

it('goes by the majority of the witnesses, however long ago they answered', () => {
  const { pass, witness, fault } = clocks();
  witness('a', 0);
  witness('b', HOUR);
  pass(DAY);
  expect(fault(0)).toBeUndefined();
  witness('c', HOUR);
  expect(fault(0)).toMatch('60 minutes behind that of its witnesses (b, c)');
});

it('does not go on from an entry that is dated well ahead', () => {
  const { fault } = clocks();
  expect(fault(0, START + 2 * MINUTE)).toBeUndefined();
  expect(fault(0, START + YEAR)).toMatch('365 days behind the date of its last entry');
});
