import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import type { Page } from '../../kfdef/preview.ts';
import type { Context } from '../context.ts';
import { sha256 } from '../objects/digest.ts';
import { apart } from './apart.ts';
import { type DeleteInput, previewDelete } from './delete.ts';
import { type DiffInput, previewApply } from './diff.ts';
import { listObjects, type ObjectsInput } from './objects.ts';

export interface PreviewInput {
  question: DiffInput | DeleteInput | ObjectsInput;
  page: number;
  /** The report that the earlier pages came from. */
  digest?: string;
}

/** In base64 it stays below the 512 KiB at which Temporal warns of a payload. */
const pageBytes = 360 * 1024;

/** Reports whose later pages have yet to be asked for. A worker that lacks one makes it again. */
const reports = new LRUCache<string, Buffer>({ maxSize: 64 * 2 ** 20, ttl: 120_000, ttlAutopurge: true });

/** Gives a page of a report. It writes nothing to the cluster. */
async function preview(context: Context, { question, page, digest: earlier }: PreviewInput): Promise<Page> {
  const bytes =
    reports.get(`${context.holder} ${earlier}`) ??
    (await promisify(gzip)(JSON.stringify(await answer(apart(context), question))));
  const digest = sha256(bytes).slice(0, 20);
  const pages = Math.ceil(bytes.length / pageBytes);
  if (pages > 1) reports.set(`${context.holder} ${digest}`, bytes, { size: bytes.length });
  return { digest, pages, data: bytes.toString('base64', page * pageBytes, (page + 1) * pageBytes) };
}

function answer(context: Context, question: PreviewInput['question']): Promise<object> {
  switch (question.type) {
    case 'diff':
      return previewApply(context, question);
    case 'delete':
      return previewDelete(context, question);
    case 'objects':
      return listObjects(context, question);
  }
}

export const previewSteps = { preview };
