import { isCancellation } from '@temporalio/workflow';
import type { ResourceOrigin } from '../../kfdef/messages.ts';
import { messageOf } from '../../kfdef/problem.ts';
import type { RequestStatus } from '../../kfdef/status.ts';
import { hurry } from './chore.ts';
import { type Options, readOptions } from './options.ts';
import { beginPass } from './passes.ts';
import { deleteRulesOf, whyNotDelete } from './permissions.ts';
import { takePlugins } from './plugin-tasks.ts';
import { conclude, openRequests, record, revokeUpdate } from './requests.ts';
import { beginRollback, beginRollout, recommit } from './rollout.ts';
import { isSuspended, type State, type Update } from './state.ts';
import { suspect } from './suspects.ts';
import { accept } from '../steps.ts';

export const signalNames = [
  'update',
  'delete',
  'reconcile',
  'suspend',
  'resume',
  'rollback',
  'approve',
  'rebind',
] as const;
type SignalName = (typeof signalNames)[number];

export interface Message {
  signal: SignalName;
  args: unknown[];
}

type Answer = Pick<RequestStatus, 'outcome' | 'message' | 'generation'>;
type Handler = (state: State, options: Options, argument: unknown) => Answer | Promise<Answer>;

const accepted: Answer = { outcome: 'Accepted', message: '' };
const done = (message = ''): Answer => ({ outcome: 'Done', message });
const refused = (message: string): Answer => ({ outcome: 'Refused', message });

/** Acts on a signal, and notes its outcome in status. A malformed one changes nothing else. */
export async function takeMessage(state: State, { signal, args }: Message): Promise<void> {
  const [argument, last] = signal === 'update' ? args : [undefined, args[0]];
  const { options, error } = readOptions(signal, last);
  const id = options.requestId ?? '';
  if (id && state.requests.some((request) => request.id === id)) return;
  if (!error && options.changed) return takeChanges(state, options.changed);
  const obstacle = error ?? (['update', 'delete', 'rebind'].includes(signal) ? undefined : whyNotKeeping(state));
  const answer = obstacle ? refused(obstacle) : await handlers[signal](state, options, argument);
  // Requests with no id cannot be told apart, so one of each stands for them all.
  if (!id && answer.outcome === 'Accepted' && signal === 'reconcile' && openRequests(state, [signal]).length > 0)
    return;
  record(state, { id, signal, ...answer });
}

function whyNotKeeping(state: State): string | undefined {
  if (state.deletion) return 'the KfDef is being deleted';
  return state.update ? undefined : 'no KfDef has been accepted yet: send one with update';
}

/** From a worker's watch. */
function takeChanges(state: State, changed: NonNullable<Options['changed']>): void {
  if (state.deletion) return hurry(state.deletion);
  if (changed.length === 0) hurry(state.survey);
  for (const { application: name, object } of changed) {
    const application = state.installed.find((candidate) => candidate.name === name);
    if (application) suspect(application, [object]);
    hurry(application ?? state.survey);
  }
}

const handlers: Record<SignalName, Handler> = {
  async update(state, { resource }, argument) {
    const objection = objectionTo(state, resource);
    if (objection) return objection;
    const known = state.update?.resource;
    if (resource && resource.uid === known?.uid) {
      if (state.deletion) return { outcome: 'Superseded', message: 'the resource is being deleted' };
      if (resource.generation === known.generation)
        return { ...done('it was accepted before'), generation: state.generation };
    }
    const { checked, searchable } = await accept(state.id, argument).catch((error: unknown) => {
      if (isCancellation(error)) throw error;
      return {
        checked: { type: 'invalid' as const, errors: [`it could not be checked: ${messageOf(error)}`] },
        searchable: false,
      };
    });
    state.searchable ||= searchable;
    if (checked.type === 'invalid') return refused(checked.errors.join('\n'));
    const { applications, allowEmpty } = checked.kfDef.spec;
    if (
      applications.length === 0 &&
      !allowEmpty &&
      !state.deletion &&
      state.installed.some(({ objects }) => objects > 0)
    ) {
      return refused('it has no applications, so everything would be pruned: set spec.allowEmpty if that is meant');
    }
    conclude(state, ['update', 'rollback'], 'Superseded', 'a newer update came');
    const update = { kfDef: checked.kfDef, warnings: checked.warnings.slice(0, 20), resource };
    if (!state.deletion) return { ...accepted, generation: acceptUpdate(state, update) };
    state.deletion.next = update;
    return { ...accepted, message: 'it waits for the delete to end' };
  },

  delete(state, { resource, orphan, deleteData }) {
    const objection = objectionTo(state, resource);
    if (objection) return objection;
    const rules = deleteRulesOf(state);
    const refusal = whyNotDelete(rules, { orphan, deleteData });
    if (refusal) return refused(refusal);
    conclude(state, ['update', 'rollback', 'reconcile'], 'Superseded', 'a delete came');
    const deletion = (state.deletion ??= {
      orphan: rules.isOrphaning,
      deleteData: false,
      isBlind: !state.update && !resource,
    });
    Object.assign(deletion, {
      orphan: deletion.orphan || !!orphan,
      deleteData: deletion.deleteData || !!deleteData,
      isDone: false,
      next: undefined,
    });
    hurry(deletion);
    delete state.pendingSince;
    return accepted;
  },

  reconcile(state) {
    if (isSuspended(state)) return refused('the KfDef is suspended: resume it first');
    beginPass(state);
    return accepted;
  },

  suspend(state) {
    state.suspendedBy.signal = true;
    conclude(state, ['reconcile'], 'Superseded', 'the KfDef was suspended');
    return { ...accepted, message: 'it waits for the steps under way to end' };
  },

  resume(state) {
    conclude(state, ['suspend'], 'Superseded', 'the KfDef was resumed');
    if (isSuspended(state)) wake(state);
    state.suspendedBy = { signal: false, spec: false };
    return done();
  },

  rollback(state, { to }) {
    const revisions = state.history.map(({ revision }) => revision);
    const target = to ?? state.history.slice(0, -1).findLast(({ partial }) => !partial)?.revision;
    if (state.history.some(({ revision, partial }) => revision === target && partial)) {
      return refused(`revision ${target} was made while an application had not rendered: choose another`);
    }
    if (target === undefined) return refused('there is no earlier revision');
    if (!revisions.includes(target))
      return refused(`there is no revision ${target}; those kept are ${revisions.join(', ') || 'none'}`);
    conclude(state, ['update', 'rollback'], 'Superseded', 'a rollback came');
    if (state.history.at(-1)?.outcome !== 'Available')
      revokeUpdate(state, 'Superseded', 'it was rolled back before it was Available');
    beginRollback(state, target, false, 'it was asked for');
    return accepted;
  },

  approve(state, { plan }) {
    const { rollout } = state;
    if (!rollout?.plan) return refused('no plan is waiting for approval');
    if (plan !== rollout.plan.id) return refused(`the plan that is waiting is ${rollout.plan.id}`);
    Object.assign(rollout, { approved: plan, plan: undefined, isQuiet: false });
    recommit(state);
    return done();
  },

  rebind(state) {
    Object.assign(state, {
      clusterUid: undefined,
      epoch: undefined,
      installed: [],
      history: [],
      open: { due: 0 },
      survey: {},
    });
    if (state.deletion) hurry(state.deletion);
    else if (state.update) {
      state.plugins = [];
      takePlugins(state, state.update.kfDef);
      beginRollout(state, 'rebind to another cluster');
    }
    return done();
  },
};

/** A KfDef that a custom resource drives takes updates and deletes from that alone, and never from an older one. */
function objectionTo({ update, deletion, id }: State, resource: ResourceOrigin | undefined): Answer | undefined {
  const known = (deletion?.next ?? update)?.resource;
  if (!known) return undefined;
  if (!resource)
    return refused(
      `the KfDef resource ${id.namespace}/${id.name} drives this workflow: change or delete it with kubectl`,
    );
  const isOlder =
    resource.uid === known.uid
      ? resource.generation < known.generation
      : resource.creationTimestamp < known.creationTimestamp;
  return isOlder ? { outcome: 'Superseded', message: 'a newer state of the resource has been accepted' } : undefined;
}

/** Makes an update the wanted KfDef, and returns its generation. */
export function acceptUpdate(state: State, update: Update): number {
  if (isSuspended(state)) wake(state);
  state.suspendedBy.spec = update.kfDef.spec.suspend;
  Object.assign(state, { update, generation: state.generation + 1, notices: [], nextPassAt: undefined });
  for (const waiting of openRequests(state, ['update'])) waiting.generation = state.generation;
  if (state.open.problem) hurry(state.open);
  takePlugins(state, update.kfDef);
  beginRollout(state, `update to generation ${state.generation}`);
  return state.generation;
}

/** Time spent suspended counts against nothing. */
function wake(state: State): void {
  state.revisionSince = Date.now();
  delete state.pendingSince;
  delete state.rollout?.patientUntil;
  beginPass(state);
}
