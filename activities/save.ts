import { save } from '../engine/sync/save.ts';
import { activity } from './step.ts';

export default activity('save', save);
