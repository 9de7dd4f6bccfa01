import fc from 'fast-check';
import { Model, moves } from './model.ts';

// `npm run test:properties` plays 100,000 sequences from a new seed.
const numRuns = Number(process.env.SEQUENCES ?? 300);
const seed = Number(process.env.SEED ?? (process.env.SEQUENCES ? Date.now() % 1e9 : 1));

test(`the invariants hold through ${numRuns} random sequences from the seed ${seed}`, () => {
  fc.assert(
    fc.property(moves, (sequence) => new Model().play(sequence)),
    { numRuns, seed, includeErrorInReport: true },
  );
}, 7_200_000);

test('the patch of each turn gives the state that the controller decided on', () => {
  fc.assert(
    fc.property(moves, (sequence) => new Model(true).play(sequence)),
    { numRuns: 30, seed },
  );
});
