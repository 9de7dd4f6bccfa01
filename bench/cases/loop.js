import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { withCluster } from '../cluster.js';
import { run, secondsOf } from '../measure.js';

const round =
  'set -o pipefail; kustomize build example | kubectl apply --server-side --force-conflicts --cache-dir "$1" -f -';
const mostRounds = 20;

/** What Kubeflow's README has people run, without its sleep: until it passes, then once more if `withIdleRound`. */
export function measureLoop({ scratch }, kubeflow, withIdleRound) {
  return withCluster(mkdtempSync(join(scratch, 'cluster-')), async (cluster) => {
    const options = {
      cwd: kubeflow.tree,
      env: { PATH: process.env.PATH, HOME: cluster.dir, KUBECONFIG: cluster.kubeconfig },
    };
    const runRound = () => run('bash', ['-c', round, 'loop', join(cluster.dir, 'kubectl-cache')], options);
    async function measure() {
      const mark = await cluster.mark();
      let rounds = 0;
      const seconds = await secondsOf(async () => {
        for (;;) {
          try {
            rounds += 1;
            return await runRound();
          } catch (error) {
            if (rounds === mostRounds) throw error;
          }
        }
      });
      const requests = await cluster.requests(mark);
      await cluster.check(kubeflow.objects);
      return { seconds, rounds, ...requests };
    }
    const cold = await measure();
    return { cold, idle: withIdleRound ? await cluster.rest().then(measure) : undefined };
  });
}
