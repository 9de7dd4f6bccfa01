import type { Repo } from '../../kfdef/schema.ts';
import type { Pin } from '../../kfdef/source.ts';
import type { Context } from '../context.ts';
import { sourceRequestOf } from './inputs.ts';

export interface FetchInput {
  repo: Repo;
  /** What the KfDef reads in it. */
  paths: string[];
}

/** Resolves a repo afresh. */
export async function fetch(context: Context, { repo, paths }: FetchInput): Promise<Pin> {
  return context.services.sources.resolve(await sourceRequestOf(context, repo, paths), context.signal);
}
