import { teardown } from '../engine/sync/teardown.ts';
import { activity } from './step.ts';

export default activity('teardown', teardown);
