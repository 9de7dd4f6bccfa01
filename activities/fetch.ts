import { fetch } from '../engine/plan/fetch.ts';
import { activity } from './step.ts';

export default activity('fetch', fetch);
