// Puts each decision of the controller into history, and takes it from there in a replay. So a replay never asks the
// controller, and a release may change any decision without breaking the workflows that are running.
// An entry is a stored format: docs/changing-workflows.md.
import { proxyLocalActivities, workflowInfo } from '@temporalio/workflow';
import jsonPatch, { type Operation } from 'fast-json-patch';
import type { Action } from '../controller/actions.ts';
import type { Decision } from '../controller/index.ts';
import type { State } from '../controller/state.ts';

interface Entry extends Pick<Decision, 'actions' | 'publish'> {
  /** From the state before to the state after, as a JSON Patch. */
  patch: Operation[];
}

/** A decision as it is to be carried out. A replay sends nothing, so it has no status and no inputs for steps. */
export type Journaled = Omit<Decision, 'status'> & Partial<Pick<Decision, 'status'>>;

const { 'kfkeep.journal': journal } = proxyLocalActivities<{
  'kfkeep.journal': (entry: Entry | null) => Promise<Entry | null>;
}>({ startToCloseTimeout: '1m', summary: 'decide' });

/** @param before the state as history has it, which is changed in place */
export async function journaled(before: object, decide: () => Decision): Promise<Journaled> {
  for (;;) {
    const live = workflowInfo().unsafe.isReplaying ? undefined : decide();
    const entry = await journal(live ? entryOf(before, live) : null);
    // The worker that made this decision died before history had it.
    if (!entry) continue;
    const state = jsonPatch.applyPatch(before, entry.patch).newDocument as State;
    const actions = entry.actions.map((action, index): Action => ({ ...live?.actions[index], ...action }));
    return { state, actions, publish: entry.publish, status: live?.status };
  }
}

function entryOf(before: object, { state, actions, publish }: Decision): Entry {
  const brief = actions.map((action) => ({ ...action, call: undefined }) as unknown as Action);
  return { patch: jsonPatch.compare(before, state), actions: brief, publish };
}
