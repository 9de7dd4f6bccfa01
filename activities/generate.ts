import { generate } from '../engine/sync/generate.ts';
import { activity } from './step.ts';

export default activity('generate', generate, ({ recipe }) => recipe.application);
