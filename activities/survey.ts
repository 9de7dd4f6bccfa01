import { survey } from '../engine/sync/survey.ts';
import { activity } from './step.ts';

export default activity('survey', survey);
