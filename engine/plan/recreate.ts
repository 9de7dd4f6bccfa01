import { hasCode } from '../../kube/errors.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { Context } from '../context.ts';
import { isContainer, isVolume } from '../objects/kinds.ts';
import { addressOf } from '../objects/wanted.ts';
import { whyKept } from './deletion-guard.ts';
import { bodyOf, type ManagedObject } from './managed-object.ts';

/** Why an object whose immutable field has changed may not be deleted and created again, or undefined if it may. */
export async function whyNotRecreate(
  context: Context,
  object: ManagedObject,
  live: KubeObject,
): Promise<string | undefined> {
  const byHand = 'undo the change, or delete the object yourself';
  if (isVolume(object.ref) || isContainer(object.ref)) return `it holds data, and so is never recreated; ${byHand}`;
  if (!context.policy.force) return 'undo the change, rename the object, or set spec.force to have it recreated';
  const toDelete = { ...object, live };
  const reason = (await whyKept(context, { toDelete: [toDelete], staying: [], deleteData: false })).get(object.key);
  if (reason) return `it is not recreated, since ${reason}; ${byHand}`;
  // Validation comes before the check of the name, so "already exists" says that the new object would be accepted.
  await context.actor
    .create(addressOf(object), bodyOf(context, object, undefined), {
      fieldManager: context.fieldManager,
      dryRun: true,
    })
    .catch((error: unknown) => {
      const isOwnAllocation = hasCode(error, 422) && /already allocated/.test(error.message);
      if (!hasCode(error, 409) && !isOwnAllocation) throw error;
    });
  return undefined;
}
