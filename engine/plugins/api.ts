import type { KfDefId } from '../../kfdef/identity.ts';
import { failed as failedWith, pending as pendingWith } from '../../kfdef/problem.ts';
import type { KubeObject } from '../../kube/object.ts';

export type { KubeObject };

/** Why a step is not done, or an object not healthy. Make one with {@link pending} or {@link failed}. */
export interface Problem {
  type: 'pending' | 'failed';
  reason: string;
  message: string;
}

/** By application, then by parameter name. They pass through Temporal, so they must hold no secret. */
export type RenderParameters = Record<string, Record<string, string>>;

export type StepResult = { type: 'done'; parameters?: RenderParameters } | Problem;

/** The step need not run again. A `before` step may give parameters for rendering. */
export function done(parameters?: RenderParameters): StepResult {
  return { type: 'done', parameters };
}

/** Not yet, and no error: it will be asked again. */
export function pending(message: string): Problem {
  return pendingWith('PluginPending', message);
}

/** It needs a person or a change. */
export function failed(message: string): Problem {
  return failedWith('PluginFailed', message);
}

/** Names an object. A namespaced one with no namespace is in the KfDef's. */
export interface ObjectName {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string };
}

/** The cluster, with the KfDef's rights. What a plugin writes here is its own to clean up. */
export interface Cluster {
  /** Undefined if the object, or its kind, is not there. */
  get(name: ObjectName): Promise<KubeObject | undefined>;
  /** Server-side apply. */
  apply(object: KubeObject): Promise<void>;
  /** It is no error if the object is not there. */
  delete(name: ObjectName): Promise<void>;
}

export interface StepContext<Spec = Record<string, unknown>> {
  kfDef: KfDefId;
  /** The plugin's `spec` in the KfDef, as its author typed it: check it. */
  spec: Spec;
  /** The specs that this one has replaced, oldest first, until its last step is done. Remove what they have left. */
  previousSpecs?: Spec[];
  cluster: Cluster;
  /** The value of an entry of `spec.secrets`. The step fails unless the worker allows its variable. */
  secret(name: string): string;
  /** Ends when the step's result is no longer wanted. */
  signal: AbortSignal;
}

export interface TransformContext<Spec = Record<string, unknown>> extends Pick<StepContext<Spec>, 'kfDef' | 'spec'> {
  application: string;
}

/**
 * A platform's own part in installing a KfDef. Override only what is needed. A step may run more than once, and on any
 * worker, so it should look before it acts.
 */
export abstract class Plugin<Spec = Record<string, unknown>> {
  /** Selects this plugin in `spec.plugins`, and names its condition in status. */
  abstract readonly kind: string;

  /** How long a done step stays done, such as `1h`. @default until the plugin's spec changes */
  readonly recheckInterval?: string;

  /** By `group/Kind`: why an object is not healthy, or undefined if it is. They hold for every KfDef of the worker. */
  readonly healthRules?: Record<string, (object: KubeObject) => Problem | undefined>;

  /** Runs before any application is rendered. */
  before?(context: StepContext<Spec>): Promise<StepResult>;

  /** Changes an application's rendered objects. The same input must give the same output. */
  transform?(objects: KubeObject[], context: TransformContext<Spec>): KubeObject[];

  /** Runs once every application is applied. */
  after?(context: StepContext<Spec>): Promise<StepResult>;

  /** Runs when the KfDef is deleted, before its objects are, and when an update drops the plugin. */
  cleanUp?(context: StepContext<Spec>): Promise<StepResult>;
}
