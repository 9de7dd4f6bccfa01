import type { Mode } from '../../kfdef/status.ts';
import type { KubeObject } from '../../kube/object.ts';

/** One application's rendered objects. */
export interface Bundle {
  objects: KubeObject[];
  /** Substituted values, which no message or diff may show. */
  sensitive: string[];
  mode: Mode;
}
