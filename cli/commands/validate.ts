import type { Command } from 'commander';
import { addFileOptions, type FileOptions, loadKfDef } from '../kfdef-file.ts';
import { addExamples, outputOption } from '../options.ts';
import { type Format, print, printData } from '../output.ts';
import { plural } from '../draw/text.ts';

export function addValidate(program: Command): void {
  const command = program.command('validate').description('check a KfDef, with no Temporal, cluster or fetch');
  addFileOptions(command).addOption(outputOption());
  addExamples(command, ['validate -f kfdef.yaml', 'validate -f kfdef.yaml -o yaml   # as read, with its defaults']);
  command.action(async (options: FileOptions & { output?: Format }) => {
    const kfDef = await loadKfDef(options);
    if (options.output) return printData(kfDef, options.output);
    const { metadata, spec } = kfDef;
    const content = `${plural(spec.applications.length, 'application')} from ${plural(spec.repos.length, 'repo')}`;
    print([`KfDef ${metadata.namespace}/${metadata.name} is valid: ${content}`]);
  });
}
