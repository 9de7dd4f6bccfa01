import pLimit from 'p-limit';
import { searchAttributes } from '../../dist/kfdef/messages.js';
import { conditionOf } from '../../dist/kfdef/status.js';
import { kfDefOf, namesUpTo, packRepo, webService } from '../generated.js';
import { costOf, eventsOf } from '../history.js';
import { withKeeper } from '../keeper.js';
import { inTurn, until } from '../measure.js';

const namespace = 'fleet';

/** Many KfDefs of four objects on one worker, and a tenth as many, each on a cluster of its own. */
export const fleetSuite = {
  cases: ['fleet'],
  async measure(settings, runIndex) {
    const size = settings.quick ? 3 : 100;
    const fleet = {};
    for (const [side, factor] of inTurn(runIndex, Object.entries({ small: 1, large: 10 }))) {
      fleet[side] = await withKeeper(settings, (keeper) => install(keeper, settings.scratch, size * factor));
    }
    return { fleet };
  },
};

/** Goes through the client library, since a thousand starts of the CLI would be most of the work. */
async function install(keeper, scratch, size) {
  const { cluster, client, temporal } = keeper;
  const applications = namesUpTo(size).map((name) => [name, webService(namespace, name)]);
  const archive = await packRepo(scratch, applications);
  const [mark, before, start] = [await cluster.mark(), keeper.cpu(), Date.now()];
  const limit = pLimit(8);
  const send = (name) => client.apply(kfDefOf({ name, namespace }, archive, [name]));
  await Promise.all(applications.map(([name]) => limit(send, name)));
  // Listing a thousand statuses again and again would be a load of its own. The time is taken from the conditions.
  const query = `ExecutionStatus = 'Running' AND ${searchAttributes.state} = 'Available'`;
  const areAvailable = async () => (await temporal.workflow.count(query)).count === size;
  await until(`${size} KfDefs to be Available`, areAvailable, 1000);
  const times = (await client.list()).map((status) => conditionOf(status, 'Applied').lastTransitionTime);
  const seconds = (Math.max(...times.map((time) => Date.parse(time))) - start) / 1000;
  const cpu = Object.fromEntries(Object.entries(keeper.cpu()).map(([name, total]) => [name, total - before[name]]));
  const requests = await cluster.requests(mark);
  await cluster.check(applications.flatMap(([, objects]) => objects));

  const name = `web-${size >> 1}`;
  const history = () => eventsOf(temporal, `default/${namespace}/${name}`);
  const installed = await history();
  await client.wait(await client.reconcile({ cluster: 'default', namespace, name }));
  const pass = costOf((await history()).slice(installed.length));
  return { size, seconds, ...requests, ...keeper.peakMemory(), cpu, history: costOf(installed), pass };
}
