import type { PluginHook } from '../../kfdef/intent.ts';
import { failed, type Problem, ProblemError } from '../../kfdef/problem.ts';
import { isMap } from '../../kube/object.ts';
import { problemOf } from '../objects/failures.ts';
import { redact } from '../objects/mask.ts';
import type { Plugin, StepContext, StepResult } from './api.ts';

/** A plugin is free to make up a reason, which is shown as it is though it is no `Reason`. */
type HookResult = Extract<StepResult, { type: 'done' }> | Problem;

const mostParameterChars = 64 * 1024;

/**
 * Runs one of a plugin's steps, and makes a result of whatever it does. The worker and the test kit share it.
 * @param secretOf gives the value of an entry of `spec.secrets`, or why not
 */
export async function runHook(
  plugin: Plugin,
  hook: PluginHook,
  context: Omit<StepContext, 'secret'>,
  secretOf: (name: string) => string | Problem,
): Promise<HookResult> {
  const revealed: string[] = [];
  const secret = (name: string): string => {
    const value = secretOf(name);
    if (typeof value !== 'string') throw new ProblemError(value);
    revealed.push(value);
    return value;
  };
  let result: unknown;
  try {
    result = plugin[hook] ? await plugin[hook]({ ...context, secret }) : { type: 'done' };
  } catch (error) {
    const problem = problemOf(error);
    result = problem.reason === 'InternalError' ? { ...problem, reason: 'PluginError' } : problem;
  }
  const checked = check(result, revealed);
  return checked.type === 'done' ? checked : { ...checked, message: redact(checked.message, revealed) };
}

function check(result: unknown, secrets: string[]): HookResult {
  const { type, reason, message, parameters = {} } = isMap(result) ? result : {};
  if ((type === 'pending' || type === 'failed') && typeof reason === 'string' && typeof message === 'string')
    return result as Problem;
  if (type !== 'done') return failed('PluginFailed', 'its step must return done(), pending() or failed()');
  const isText = (values: unknown): boolean =>
    isMap(values) && Object.values(values).every((value) => typeof value === 'string');
  const text = JSON.stringify(parameters);
  if (!isMap(parameters) || !Object.values(parameters).every(isText) || text.length > mostParameterChars) {
    return failed('PluginFailed', 'its parameters must be strings, by application and then by name, and under 64 KiB');
  }
  if (redact(text, secrets) !== text)
    return failed('PluginFailed', 'it gave a secret as a parameter, which Temporal would store');
  return result as HookResult;
}
