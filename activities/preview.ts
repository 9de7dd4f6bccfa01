import { preview } from '../engine/preview/preview.ts';
import { activity } from './step.ts';

export default activity('preview', preview);
