import { plugin } from '../engine/sync/plugin.ts';
import { activity } from './step.ts';

export default activity('plugin', plugin);
