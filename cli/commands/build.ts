import type { Command } from 'commander';
import { addFileOptions, type FileOptions, loadKfDef } from '../kfdef-file.ts';
import { addExamples } from '../options.ts';
import { addSourceOptions, type SourceOptions } from '../source-options.ts';

interface BuildOptions extends FileOptions, SourceOptions {
  application?: string[];
  values?: string;
  out?: string;
}

export function addBuild(program: Command): void {
  const command = program.command('build').description("print a KfDef's objects, with no Temporal and no cluster");
  addFileOptions(command)
    .option('--application <name>', 'build only this one; may be repeated', append)
    .option(
      '--values <file>',
      'stands in for spec.substituteFrom: NAME=value lines, a YAML map, a Secret or a ConfigMap',
    )
    .option('--out <dir>', 'write a file for each object, in a tree that kubectl apply -k and kfkeep apply take');
  addExamples(addSourceOptions(command), [
    'build -f kfdef.yaml',
    'build -f kfdef.yaml --application dex --values secrets.env',
    'build -f kfdef.yaml --out rendered   # to commit and review',
  ]);
  command.action(async (options: BuildOptions) => {
    const kfDef = await loadKfDef(options);
    const [{ buildLocally }, { hydrate }, { toYaml }] = await Promise.all([
      import('../local-build.ts'),
      import('../hydrate.ts'),
      import('../../engine/render/yaml.ts'),
    ]);
    const built = await buildLocally(kfDef, options);
    if (options.out !== undefined) return hydrate(kfDef, built, options.out);
    for (const [index, object] of built.flatMap(({ objects }) => objects).entries()) {
      process.stdout.write(`${index > 0 ? '---\n' : ''}${toYaml(object)}`);
    }
  });
}

function append(name: string, earlier: string[] | undefined): string[] {
  return [...(earlier ?? []), name];
}
