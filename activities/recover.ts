import { recover } from '../engine/sync/recover.ts';
import { activity } from './step.ts';

export default activity('recover', recover);
