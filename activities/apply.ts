import { apply } from '../engine/sync/apply.ts';
import { activity } from './step.ts';

export default activity('apply', apply, ({ application }) => application);
