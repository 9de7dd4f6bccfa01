import { commit } from '../engine/sync/commit.ts';
import { activity } from './step.ts';

export default activity('commit', commit);
