import type { Services } from '../engine/services.ts';
import { type Checked, checkKfDef } from '../kfdef/check.ts';
import type { KfDefId } from '../kfdef/identity.ts';
import { readKfDef } from '../kfdef/read.ts';
import type { Acceptance } from '../kfdef/steps.ts';

/**
 * Checks the argument of an `update` signal. It is an activity so that no workflow has to load the schema and
 * the YAML parser.
 */
export async function accept(
  { searchable }: Pick<Services, 'searchable'>,
  id: KfDefId,
  value: unknown,
): Promise<Acceptance> {
  // A string is a file's text, pasted into a signal form.
  const read = typeof value === 'string' ? readKfDef(Buffer.from(value), 'update', id) : checkKfDef(value, id);
  const checked: Checked =
    read.type === 'kustomization' ? { type: 'invalid', errors: ['it is a kustomization, not a KfDef'] } : read;
  if (checked.type === 'invalid') return { checked, searchable };
  const { name, namespace } = checked.kfDef.metadata;
  if (name === id.name && namespace === id.namespace) return { checked, searchable };
  const errors = [`it is the KfDef ${namespace}/${name}, and this workflow keeps ${id.namespace}/${id.name}`];
  return { checked: { type: 'invalid', errors }, searchable };
}
