import { setImmediate as breathe } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Preview } from '../../kfdef/preview.ts';
import type { KfDef, Spec } from '../../kfdef/schema.ts';
import { namespaces } from '../../kube/resource.ts';
import { Pass } from '../sync/pass.ts';
import { planRevision, type RevisionPlan } from '../plan/revision.ts';
import { type Context, inParallel } from '../context.ts';
import type { PluginUse } from '../sync/plugin.ts';
import { kfctlNamespaceLabels, namespaceKey, type Wanted } from '../objects/wanted.ts';
import { type Installed, learn, readInstalled, wantedOf } from './installed.ts';
import { maskedDiff } from './masked-diff.ts';
import { foreseePrune } from '../plan/prunes.ts';
import { type Proposed, renderAll } from './render-all.ts';
import { ReportBuilder } from './report.ts';
import { type Fate, Rehearsal } from '../plan/writes.ts';

export interface DiffInput {
  type: 'diff';
  kfDef: KfDef;
  /** Which changes would wait for a person. */
  gate: Spec['approval'];
  /** What the workflow has to say of the update. */
  warnings: string[];
  /** As they are installed, with the parameters that their steps gave. */
  plugins: PluginUse[];
}

/** What an update with this KfDef would do to the cluster as it is now. */
export async function previewApply(context: Context, input: DiffInput): Promise<Preview> {
  const { spec } = input.kfDef;
  const installed = await readInstalled(context);
  const { sensitive, record } = installed;
  const plugins = pluginsOf(context, input);
  const proposed = await renderAll(context, input.kfDef, plugins.uses, installed);
  const bundles = proposed.flatMap(({ name, bundle }) => (bundle ? [{ name, bundle }] : []));
  for (const bundle of bundles) learn(sensitive, bundle);
  const [wanted, current] = [await wantedOf(context, bundles), await wantedOf(context, installed.bundles)];
  const plan = planOf(installed, proposed, wanted, spec);

  const report = new ReportBuilder(
    context.id,
    sensitive,
    proposed.map(({ name }) => name),
  );
  report.warnings.push(...input.warnings, ...plugins.warnings);
  for (const { name, problem, warnings } of proposed) {
    if (problem) report.fail(name, problem);
    report.warnings.push(...warnings.slice(0, 5).map((warning) => `${name}: ${sensitive.inMessage(warning, name)}`));
  }
  if (
    plan.record.whole &&
    wanted.items.size === 0 &&
    !spec.allowEmpty &&
    record.applications.some(({ objects }) => objects > 0)
  ) {
    report.refusal = 'the KfDef is left with no objects: set spec.allowEmpty to prune them all';
    return report.finish();
  }

  const show = async (key: string, application: string, { action, message, before, after }: Fate): Promise<void> => {
    // Large objects are slow to print and compare, and the step's heartbeat must get through.
    await breathe();
    const last = record.objects[key]?.application;
    if (before && installed.lost.has(last ?? '')) {
      const withheld = 'the diff is withheld: the installed bundle, which tells what to mask, is lost';
      return report.add(application, key, { action, message: message ? `${message}; ${withheld}` : withheld });
    }
    const diff = (before ?? after) && (maskedDiff(before, after, sensitive.formsIn(application, last)) || undefined);
    const fallback = action === 'change' && !diff ? "only kfkeep's label changes" : undefined;
    report.add(application, key, { action, message: message ?? fallback, diff });
  };

  const pass = new Pass(context, plan.record, wanted);
  await pass.inspect([...wanted.items.values()]);
  const rehearsal = new Rehearsal(pass, current.items);
  await inParallel(wanted.items.values(), async (item) => {
    const fate = await rehearsal.fateOf(item);
    if (fate) await show(item.key, item.application, fate);
    else report.unchanged += 1;
  });
  for (const [key, fate] of await foreseePrune(pass, plan)) {
    const before = fate.action === 'prune' ? current.items.get(key)?.manifest : undefined;
    await show(key, record.objects[key]?.application ?? '', { ...fate, before });
  }
  const own = await ownNamespaceFate(context, wanted);
  if (own) await show(namespaceKey(context.id.namespace), '', own);

  const preview = report.finish();
  const isDestructive = (spec.prune && plan.dropped.length > 0) || preview.summary.recreate > 0;
  if (plan.isNew && (input.gate === 'always' || (input.gate === 'destructive' && isDestructive))) {
    preview.warnings.unshift(`the update would wait for approval, since spec.approval is ${input.gate}`);
  }
  return preview;
}

/** A plugin's steps may act on the world, so none is run: the parameters that they last gave stand in. */
function pluginsOf({ services }: Context, { kfDef, plugins }: DiffInput): { uses: PluginUse[]; warnings: string[] } {
  const loaded = kfDef.spec.plugins.filter(
    ({ kind }, index, all) => services.plugins.has(kind) && all.findIndex((other) => other.kind === kind) === index,
  );
  const lastOf = (kind: string): PluginUse | undefined => plugins.find((plugin) => plugin.kind === kind);
  return {
    uses: loaded.map(({ kind, spec }) => ({ kind, spec, parameters: lastOf(kind)?.parameters })),
    warnings: loaded
      .filter(({ kind, spec }) => !isDeepStrictEqual(lastOf(kind)?.spec, spec))
      .map(({ kind }) => `plugin ${kind} is new or changed, and what its steps would do or set is not shown`),
  };
}

function planOf({ record }: Installed, proposed: Proposed[], { items }: Wanted, spec: Spec): RevisionPlan {
  return planRevision(record, {
    applications: proposed.map(({ name, bundle }) => ({ name, dependsOn: [], objects: bundle?.objects.length ?? 0 })),
    items,
    whole: proposed.every(({ problem }) => !problem),
    rollOnConfigChange: spec.rollOnConfigChange,
    time: '',
    cause: 'diff',
    sources: [],
    outcome: 'Superseded',
  });
}

/** An apply makes the KfDef's namespace, and gives it kfctl's labels, even if no application renders it. */
async function ownNamespaceFate({ id, kube }: Context, wanted: Wanted): Promise<Fate | undefined> {
  if (wanted.items.has(namespaceKey(id.namespace))) return undefined;
  const live = await kube.get({ resource: namespaces, name: id.namespace }, { metadataOnly: true });
  const lacking = Object.entries(wanted.kfctl ? kfctlNamespaceLabels : {}).filter(
    ([key]) => !live?.metadata.labels?.[key],
  );
  if (live && lacking.length === 0) return undefined;
  const bare = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: id.namespace } };
  const after = { ...bare, metadata: { ...bare.metadata, labels: Object.fromEntries(lacking) } };
  return {
    action: live ? 'change' : 'create',
    message: "it is the KfDef's own namespace",
    before: live && bare,
    after,
  };
}
