import { failed, ProblemError } from '../../kfdef/problem.ts';
import { hasCode } from '../../kube/errors.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { Context } from '../context.ts';
import { problemOf } from '../objects/failures.ts';
import { markLabels } from '../objects/ownership/marks.ts';
import { inheritedFields } from '../objects/ownership/take-over.ts';
import { addressOf } from '../objects/wanted.ts';
import type { Write } from '../plan/inspect.ts';
import { bodyOf, isUnclaimed, markFor, type ManagedObject } from '../plan/managed-object.ts';
import type { LiveRead } from '../plan/read-live.ts';
import { whyNotRecreate } from '../plan/recreate.ts';
import { isKnownByMetadata } from '../store/observations.ts';
import type { Fence } from './fence.ts';

/**
 * An apply with this version creates a missing object and is refused for any that exists. So a create that comes late
 * cannot turn into an update.
 */
const versionOfNoObject = '1';

/** Makes one write, on condition that the object is as it was found. Undefined if it was deleted, to be recreated. */
export async function write(
  context: Context,
  fence: Fence,
  object: ManagedObject,
  what: Write,
): Promise<LiveRead | undefined> {
  const { actor, fieldManager } = context;
  const address = addressOf(object);
  const metadataOnly = isKnownByMetadata(object.manifest);
  const reply = (live: KubeObject): LiveRead => ({ live, hasBody: !metadataOnly, readAt: performance.now() });
  const apply = async (live: KubeObject | undefined, resourceVersion: string | undefined): Promise<LiveRead> => {
    const body = bodyOf(context, object, live);
    body.metadata.resourceVersion = resourceVersion;
    return reply(await actor.apply(address, body, { fieldManager, force: true, metadataOnly }));
  };

  await fence.pass(what.type === 'create' ? undefined : what.readAt);
  if (what.type === 'create') {
    return apply(undefined, versionOfNoObject).catch((error: unknown) => {
      // Kubernetes 1.21 says this of a Service, and only of one that does not exist.
      if (!hasCode(error, 500) || !error.message.includes('resourceVersion should not be set')) throw error;
      return apply(undefined, undefined);
    });
  }

  const { live } = what;
  const patch = (metadata: object): Promise<KubeObject> => {
    const { uid, resourceVersion } = live.metadata;
    return actor.mergePatch(
      address,
      { metadata: { ...metadata, uid, resourceVersion } },
      { fieldManager, metadataOnly },
    );
  };
  if (what.type === 'mark') return reply(await patch({ labels: markLabels(markFor(context, object, live)) }));

  const managedFields = inheritedFields(live, fieldManager, isUnclaimed(object, live));
  const { metadata } = managedFields ? await patch({ managedFields }) : live;
  const { resourceVersion } = metadata;
  try {
    // With the managers as they now are: fields that were ceded to a predecessor would be deleted.
    return await apply({ ...live, metadata }, resourceVersion);
  } catch (error) {
    const problem = problemOf(error);
    if (problem.reason !== 'Immutable') throw error;
    const obstacle = await whyNotRecreate(context, object, live);
    if (obstacle) throw new ProblemError(failed('Immutable', `${problem.message}: ${obstacle}`));
    await actor.delete(address, { uid: live.metadata.uid, resourceVersion });
    return undefined;
  }
}
