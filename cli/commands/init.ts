import type { Command } from 'commander';
import { addExamples, checkNames } from '../options.ts';
import { addSourceOptions, type SourceOptions } from '../source-options.ts';

interface InitOptions extends SourceOptions {
  from: string;
  name: string;
  namespace: string;
}

export function addInit(program: Command): void {
  const command = program
    .command('init')
    .description('print a KfDef with an application for each entry of a kustomization')
    .argument('<uri>', 'the repo: an archive, a git URL or a directory')
    .option('--from <path>', 'the kustomization in the repo, or its directory', 'example/kustomization.yaml')
    .option('--name <name>', "the KfDef's name", 'kubeflow')
    .option('-n, --namespace <namespace>', "the KfDef's namespace", 'kubeflow');
  addExamples(addSourceOptions(command), [
    'init https://github.com/kubeflow/manifests/archive/release-26.03.tar.gz > kfdef.yaml',
    'init ./platform --from clusters/prod --name prod > kfdef.yaml',
  ]);
  command.action(async (uri: string, options: InitOptions) => {
    checkNames(options);
    const { draftKfDef } = await import('../draft.ts');
    process.stdout.write(await draftKfDef(uri, options));
  });
}
