import type { Command } from 'commander';
import type { KfDef } from '../kfdef/schema.ts';

export interface FileOptions {
  file?: string;
  name?: string;
  namespace?: string;
  root?: string;
}

export function addFileOptions(command: Command): Command {
  return command
    .option('-f, --file <file>', 'a KfDef or a kustomization: a file, its directory, a URL, or - for standard input')
    .option('--name <name>', "the KfDef's name, if the file gives none (default: the file's directory)")
    .option('-n, --namespace <namespace>', "the KfDef's namespace, if the file gives none (default: kubeflow)")
    .option('--root <dir>', 'the repo of a kustomization (default: the git work tree around it)');
}

/** The checked KfDef that the options name, with local repos as absolute paths. Warnings go to stderr. */
export async function loadKfDef(options: FileOptions): Promise<KfDef> {
  const { readKfDefFile } = await import('./read-file.ts');
  return readKfDefFile(options);
}
