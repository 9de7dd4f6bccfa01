import { pluginsOf } from '../plugins.ts';
import type { Gate } from './gate.ts';

/** Holds rendering until the `before` step of each of the candidate's plugins is done, since it may give parameters. */
export const plugins: Gate = {
  name: 'plugins',
  check(state) {
    const awaited = pluginsOf(state, state.candidate).filter(({ done }) => !done.includes('before'));
    const [problem] = awaited.flatMap(({ kind, before }) =>
      before.problem ? [{ ...before.problem, message: `${kind}: ${before.problem.message}` }] : [],
    );
    return ({ step }) => (step === 'generate' && awaited.length > 0 ? { problem } : undefined);
  },
};
