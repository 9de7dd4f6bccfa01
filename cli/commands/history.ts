import type { Command } from 'commander';
import { conditionOf } from '../../kfdef/status.ts';
import { CommandError } from '../errors.ts';
import { addExamples, outputOption } from '../options.ts';
import { type Format, print, printData } from '../output.ts';
import {
  addTargetCommand,
  restoreCommandFor,
  targetOf,
  type TargetOptions,
  titleOf,
  workerCommandFor,
} from '../target.ts';
import { screenOf } from '../draw/text.ts';

export function addHistory(program: Command): void {
  const command = addTargetCommand(program, 'history', 'list the last ten revisions').addOption(outputOption());
  addExamples(command, ['history demo -n kubeflow', 'history -f kfdef.yaml -o yaml']);
  command.action(async (name: string | undefined, options: TargetOptions & { output?: Format }) => {
    const id = await targetOf(name, options);
    const [{ withSession }, { drawHistory }] = await Promise.all([import('../session.ts'), import('../draw/lists.ts')]);
    const status = await withSession(({ client }) => client.status(id));
    if (status.lastKnown) {
      const remedy = {
        NoWorker: `no worker has answered: start one with \`${workerCommandFor(id.cluster)}\``,
        WorkflowEnded: `its workflow has ended: run \`${restoreCommandFor(id.cluster)}\``,
        WorkflowStuck: conditionOf(status, 'Degraded')?.message,
      }[status.lastKnown];
      throw new CommandError(`cannot read the history of ${titleOf(id)}, since ${remedy}`, 1);
    }
    if (options.output) return printData(status.history, options.output);
    if (status.history.length === 0) process.stderr.write(`No revision of ${titleOf(id)} is known.\n`);
    else print(drawHistory(status, screenOf(process.stdout), Date.now()));
  });
}
