import type { Preview } from '../../kfdef/preview.ts';
import type { DeleteQuestion } from '../../kfdef/steps.ts';
import { describe } from '../../kube/object.ts';
import type { Context } from '../context.ts';
import type { Keeper } from '../plan/keep.ts';
import type { Found } from '../plan/locate.ts';
import { judgeTeardown, strandingProblem } from '../sync/teardown.ts';
import { isContainer } from '../objects/kinds.ts';
import { readInstalled } from './installed.ts';
import { sharedReason } from '../plan/prunes.ts';
import { ReportBuilder } from './report.ts';
import { errorFate, type Fate } from '../plan/writes.ts';

/** What a delete would do to each object. */
export async function previewDelete(context: Context, input: DeleteQuestion): Promise<Preview> {
  const { record, sensitive } = await readInstalled(context);
  const report = new ReportBuilder(
    context.id,
    sensitive,
    record.applications.map(({ name }) => name),
  );
  const { located, released, doomed, keeper, stranded } = await judgeTeardown(context, record, input);
  await keeper.judgeContainers();
  const strands = stranded.length > 0 && !record.deleting;
  report.refusal = input.refusal ?? (strands ? strandingProblem(stranded.toSorted(byKey)).message : undefined);

  const add = (key: string, fate: Fate): void => report.add(record.objects[key]?.application ?? '', key, fate);
  for (const [key, problem] of located.unseen) add(key, errorFate(problem));
  for (const { key } of located.ours) add(key, { action: 'keep', message: record.kept[key]?.reason });
  for (const { key } of released)
    add(key, { action: 'keep', message: input.orphan ? 'it is left running' : sharedReason });
  const listed = new Set(doomed.map(({ live }) => live.metadata.uid));
  for (const found of doomed) {
    const reason = keeper.kept.get(found.key);
    const message = reason ?? (await alongWith(keeper, found, listed));
    add(found.key, { action: reason ? 'keep' : 'delete', message });
  }
  return report.finish();
}

/** Names what a Namespace or CRD would take along, beside the objects that the report lists and those they own. */
async function alongWith(keeper: Keeper, found: Found, listed: Set<string | undefined>): Promise<string | undefined> {
  if (!isContainer(found.ref)) return undefined;
  const { objects } = await keeper.containers.contentsOf(found);
  const others = objects.filter(({ live }) => !listed.has(live.metadata.uid) && !live.metadata.ownerReferences?.length);
  const names = others
    .sort(byKey)
    .slice(0, 10)
    .map(({ ref }) => describe(ref));
  if (others.length > names.length) names.push(`and ${others.length - names.length} more`);
  return names.length > 0 ? `with it go ${names.join(', ')}` : undefined;
}

function byKey(a: Found, b: Found): number {
  return a.key < b.key ? -1 : 1;
}
