// Compiles the source, then prebuilds the workflow bundle, which saves a worker three seconds and 80 MB at start.
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, rmSync, writeFileSync } from 'node:fs';
import { buildStamp, digestOfSources, fromRoot } from './sources.js';

const digest = digestOfSources();
rmSync(fromRoot('dist'), { recursive: true, force: true });
execFileSync(process.execPath, [fromRoot('node_modules/typescript/bin/tsc'), '-p', fromRoot('.')], {
  stdio: 'inherit',
});
if (existsSync(fromRoot('dist/cli/main.js'))) chmodSync(fromRoot('dist/cli/main.js'), 0o755);

if (existsSync(fromRoot('dist/workflows/index.js'))) {
  const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
  const { code } = await bundleWorkflowCode({
    workflowsPath: fromRoot('dist/workflows/index.js'),
    logger: new DefaultLogger('WARN'),
  });
  writeFileSync(fromRoot('dist/workflow-bundle.js'), code);
}
writeFileSync(buildStamp, digest);
