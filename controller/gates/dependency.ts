import { failed, pending } from '../../kfdef/problem.ts';
import { Dependencies } from '../dependencies.ts';
import type { Gate } from './gate.ts';

/** Holds an application's new bundle until the applications in its `dependsOn` are healthy. */
export const dependency: Gate = {
  name: 'dependency',
  check(state) {
    const dependencies = new Dependencies(state);
    return ({ step, target = '' }) => {
      const awaited = step === 'apply' ? dependencies.awaitedBy(target) : [];
      if (awaited.length === 0) return undefined;
      const problem = dependencies.isHeldByFailure(target) ? failed : pending;
      return { problem: problem('DependencyNotReady', `waits for ${awaited.slice(0, 5).join(', ')} to be healthy`) };
    };
  },
};
