import { contentOf } from './content.ts';
import { type Applications, objectsOf } from './manifests.ts';
import type { Point } from './proxy.ts';
import { Random } from './random.ts';
import { type Action, type Fault, kfDefNames, type Request, type Step, type Update } from './steps.ts';

/** Faults that stop a process are rare for each step, because every round under way feels them. */
const faultWeights = {
  none: 20,
  kill: 1.5,
  'kill-at': 5,
  'freeze-at': 2.5,
  restart: 1.2,
  network: 40,
  source: 8,
  'source-changes': 8,
  'corrupt-cache': 6,
  'full-disk': 2,
};

/** The writes that a request is likely to cause, by weight. */
export type Points = Partial<Record<Point, number>>;

/** Draws the parts of one round's plan. */
export class Draw {
  readonly random: Random;
  readonly namespace: string;
  /** The update that each installed KfDef stands at, after the steps drawn so far. */
  readonly current = new Map<string, Update>();
  /** The KfDefs that further steps may send to without waiting for an approval. */
  readonly free = new Set(kfDefNames);
  private serial = 0;

  constructor(private readonly seed: number) {
    this.random = new Random(seed);
    this.namespace = `round-${seed}-x`;
  }

  /** An update that does not count as current. */
  proposal(kfDef: string, settings: Partial<Update> = {}): Update {
    const { seed, namespace, random } = this;
    const serial = ++this.serial;
    const value = `v${serial}`;
    const [applications, changed] = [value, `${value}-changed`].map((it): Applications =>
      contentOf(new Random(`${seed} ${serial}`), { seed, namespace, kfDef, serial, value: it }),
    );
    const name = `${kfDef}-plugin-${random.pick(['a', 'b'])}`;
    const plugin = random.chance(seed % 7 < 3 ? 0.7 : 0) ? { name, value } : undefined;
    return { type: 'update', kfDef, value, applications, changed, approval: 'never', plugin, ...settings };
  }

  update(kfDef: string): Update {
    const update = this.proposal(kfDef);
    this.current.set(kfDef, update);
    return update;
  }

  /** A request under a random fault, which may strike at one of these points. */
  send(request: Request, points: Points, meanwhile?: () => Request): Step {
    const pauseMs = this.random.pick([0, 50, 300, 1000]);
    return { pauseMs, action: request, fault: this.fault(request, points, meanwhile) };
  }

  /** Steps that wait for nothing: an edit, a delete, or an update whose workflow may be terminated as it works. */
  racing(): Step[] {
    const { random, current } = this;
    const pauseMs = random.pick([0, 50, 300, 1000, 2500]);
    const objects = [...current.values()].flatMap(({ applications }) => objectsOf(applications));
    const editable = objects.filter(({ kind }) => /^(Conf|Sec|Dep)/.test(kind));
    if (editable.length > 0 && random.chance(0.3)) {
      const how = random.pick(['change', 'delete', 'unlabel'] as const);
      return [{ pauseMs, action: { type: 'edit', how, object: random.pick(editable) } }];
    }
    const kfDef = random.pick([...this.free]);
    const removals = { record: 2, delete: current.has(kfDef) ? 3 : 0 };
    const request = this.updateOrDelete(kfDef, 0.25);
    const points = request.type === 'update' ? { bundle: 2, write: 4, ...removals } : removals;
    const fault = this.fault(request, points, () => this.updateOrDelete(kfDef, 0.4));
    const steps: Step[] = [{ pauseMs, action: request, fault }];
    if (current.has(kfDef) && random.chance(0.08))
      steps.push(step({ type: 'terminate', kfDef }, random.between(0, 800)));
    return steps;
  }

  private updateOrDelete(kfDef: string, deleteChance: number): Request {
    const isDelete = this.random.chance(deleteChance) && this.current.delete(kfDef);
    return isDelete ? { type: 'delete', kfDef } : this.update(kfDef);
  }

  private fault(request: Request, points: Points, meanwhile?: () => Request): Fault | undefined {
    const { random } = this;
    const [afterMs, forMs] = [random.between(0, 800), random.between(1000, 4000)];
    const point = random.weighted(points as Record<Point, number>);
    const type = random.weighted(faultWeights);
    if (type === 'kill') return { type, worker: random.between(0, 1), afterMs };
    if (type === 'kill-at') return { type, point, when: random.chance(0.75) ? 'after' : 'before' };
    if (type === 'freeze-at') return { type, point, meanwhile: meanwhile?.() };
    if (type === 'restart') return { type, server: random.pick(['temporal', 'kubernetes'] as const), afterMs };
    if (type === 'source') return { type, state: random.pick(['down', 'slow'] as const), forMs };
    if (type === 'source-changes') return request.type === 'update' ? { type } : undefined;
    if (type === 'corrupt-cache') return { type, afterMs };
    if (type === 'full-disk') return { type, forMs };
    if (type === 'none') return undefined;
    const mishap = random.pick(['429', '500', 'reset', 'stall', 'lost-reply'] as const);
    return { type, mishap, share: random.pick([0.1, 0.3, 0.6]), forMs };
  }
}

export function step(action: Action, pauseMs = 0): Step {
  return { pauseMs, action };
}
