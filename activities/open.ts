import { open } from '../engine/sync/open.ts';
import { activity } from './step.ts';

export default activity('open', open);
