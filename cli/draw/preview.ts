import {
  type Action,
  actions,
  type ApplicationPreview,
  type ObjectHealth,
  type ObjectPreview,
  type Preview,
  type ReportedObject,
  wouldChange,
  wouldFail,
} from '../../kfdef/preview.ts';
import type { ApplicationStatus } from '../../kfdef/status.ts';
import { causeText, item, paragraph } from './notes.ts';
import { titleOf } from '../target.ts';
import { escapeControls, oneLine, paint, plural, type Screen, type Style, table } from './text.ts';

const actionStyles: Record<Action, Style> = {
  create: 'green',
  change: 'yellow',
  recreate: 'red',
  prune: 'red',
  delete: 'red',
  keep: 'cyan',
  skip: 'dim',
  error: 'red',
};

const lineStyles: Record<string, Style> = { '+': 'green', '-': 'red', '@': 'cyan' };

/** Each object's diff, and then the summary, which so stays on the screen however long the diffs are. */
export function drawPreview(preview: Preview, verb: 'apply' | 'delete', screen: Screen): string[] {
  const { applications, refusal, summary } = preview;
  const sections = applications.flatMap((application) => [
    paint(oneLine(headingOf(application)), 'bold', screen),
    ...(application.error ? paragraph(`error: ${causeText(application.error)}`, screen, 'red', '  ') : []),
    ...application.objects.flatMap((object) => drawObject(object, screen)),
    '',
  ]);
  const counts = actions.filter((action) => summary[action] > 0).map((action) => countText(action, summary[action]));
  if (summary.unchanged > 0) counts.push(`${summary.unchanged} unchanged`);
  const isQuiet = !wouldChange(preview) && !wouldFail(preview);
  const lead = isQuiet ? [verb === 'apply' ? 'no differences' : 'nothing to delete'] : [];
  const parts = [...lead, ...counts];
  return [
    ...sections,
    ...(verb === 'apply' ? drawOverview(applications, screen) : []),
    ...(parts.length > 0 ? paragraph(`${titleOf(preview)}: ${parts.join(', ')}`, screen, 'bold') : []),
    ...(refusal ? paragraph(`The ${verb} would be refused: ${refusal}`, screen, 'red') : []),
  ];
}

function headingOf({ name }: ApplicationPreview): string {
  return name ? `Application ${name}` : 'In no application';
}

function countText(action: Action, count: number): string {
  return action === 'error' ? plural(count, 'error') : `${count} to ${action}`;
}

function nameOf({ kind, namespace, name }: ReportedObject): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

function drawObject(object: ObjectPreview, screen: Screen): string[] {
  const { action, message, diff } = object;
  const name = oneLine(nameOf(object));
  const head = `  ${paint(action, actionStyles[action], screen)} ${name}${message ? `: ${oneLine(message)}` : ''}`;
  if (!diff) return [head];
  const path = name.replace(' ', '/');
  return [
    head,
    paint(`--- ${action === 'create' ? '/dev/null' : `live/${path}`}`, 'dim', screen),
    paint(`+++ ${action === 'prune' ? '/dev/null' : `wanted/${path}`}`, 'dim', screen),
    ...diff.split('\n').map((line) => paint(escapeControls(line), lineStyles[line.charAt(0)], screen)),
  ];
}

/** A line for each application, and the errors again, which a long diff would bury. */
function drawOverview(applications: ApplicationPreview[], screen: Screen): string[] {
  if (!applications.some(({ objects }) => objects.some(({ diff }) => diff))) return [];
  const rows = applications.map(({ name, error, objects }) => {
    const all = [...objects.map(({ action }) => action), ...(error ? ['error'] : [])];
    const present = actions.filter((action) => all.includes(action));
    return [name || '-', present.map((action) => countText(action, all.filter((a) => a === action).length)).join(', ')];
  });
  const errors = applications.flatMap(({ name, error, objects }) => [
    ...(error ? [`${name}: ${causeText(error)}`] : []),
    ...objects.filter(({ action }) => action === 'error').map((object) => `${nameOf(object)}: ${object.message}`),
  ]);
  return [
    ...table(['APPLICATION', 'OBJECTS'], rows, screen),
    ...(errors.length > 0 ? [paint('Errors:', 'red', screen), ...errors.flatMap((error) => item(error, screen))] : []),
  ];
}

/** In the order in which they deserve attention. */
const stateStyles: Record<ObjectHealth['state'], Style> = {
  Blocked: 'red',
  Unhealthy: 'red',
  Missing: 'yellow',
  Differs: 'yellow',
  Held: 'cyan',
  Healthy: 'green',
};

export function drawObjects(application: ApplicationStatus, objects: ObjectHealth[], screen: Screen): string[] {
  const { name, phase } = application;
  const cause = phase === 'Available' ? '' : causeText(application);
  const head = paragraph(`Application ${name} is ${phase}${cause && `: ${cause}`}`, screen, 'bold');
  if (objects.length === 0) return [...head, 'It has no objects in the current revision.'];
  const urgency = Object.keys(stateStyles);
  const rows = objects
    .toSorted((a, b) => urgency.indexOf(a.state) - urgency.indexOf(b.state))
    .map((object) => [nameOf(object), { text: object.state, style: stateStyles[object.state] }, object.message ?? '']);
  const header = ['OBJECT', 'STATE', objects.some(({ message }) => message) ? 'MESSAGE' : ''];
  return [...head, '', ...table(header, rows, screen)];
}
