import { prepare } from '../engine/sync/apply.ts';
import { activity } from './step.ts';

export default activity('prepare', prepare, ({ application }) => application);
