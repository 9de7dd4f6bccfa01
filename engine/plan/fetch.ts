import type { Pin } from '../../kfdef/source.ts';
import type { InputOf } from '../../kfdef/steps.ts';
import type { Context } from '../context.ts';
import { sourceRequestOf } from './inputs.ts';

/** Resolves a repo afresh. */
export async function fetch(context: Context, { repo, paths }: InputOf<'fetch'>): Promise<Pin> {
  return context.services.sources.resolve(await sourceRequestOf(context, repo, paths), context.signal);
}
