import { prune } from '../engine/sync/prune.ts';
import { activity } from './step.ts';

export default activity('prune', prune);
