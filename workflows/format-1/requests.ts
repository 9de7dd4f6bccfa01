import type { SignalName } from '../../kfdef/messages.ts';
import type { RequestStatus } from '../../kfdef/status.ts';
import type { State } from './state.ts';

const requestsKept = 50;

export function record(state: State, request: Omit<RequestStatus, 'time'>): void {
  state.requests.push({ ...request, message: request.message.slice(0, 2000), time: new Date().toISOString() });
  if (state.requests.length <= requestsKept) return;
  // A storm of reconciles must not push out the update or delete that someone is waiting for.
  const older = state.requests.slice(0, -10);
  const expendable = [
    older.findIndex(({ id }) => id === ''),
    older.findIndex(({ signal, outcome }) => signal === 'reconcile' && outcome !== 'Accepted'),
    older.findIndex(({ outcome }, index) => outcome !== 'Accepted' && index < older.length - 10),
    older.findIndex(({ signal }) => signal === 'reconcile'),
  ].find((index) => index >= 0);
  state.requests.splice(expendable ?? 0, 1);
}

export function openRequests(state: State, signals: SignalName[]): RequestStatus[] {
  return state.requests.filter(({ signal, outcome }) => outcome === 'Accepted' && signals.includes(signal));
}

/** Gives the open requests of these signals their outcome. */
export function conclude(
  state: State,
  signals: SignalName[],
  outcome: RequestStatus['outcome'],
  message: string,
): void {
  for (const request of openRequests(state, signals))
    Object.assign(request, { outcome, message: message.slice(0, 2000) });
}

/** Tells a client that waits for the latest generation to be Available that it never will be. */
export function revokeUpdate(state: State, outcome: 'Failed' | 'Superseded', message: string): void {
  for (const request of state.requests.filter(({ generation }) => generation === state.generation)) {
    if (['Accepted', 'Done'].includes(request.outcome)) Object.assign(request, { outcome, message });
  }
}
