import { describeBrowser, openPage } from '../support/browser.ts';
import { privateTemporal, startWorker, until } from '../support/index.ts';
import { application, configMap, manifest, scenario } from '../support/scenario.ts';

const hostile = [
  '[a](b) ![c](d) **e** _f_ `g` | <img src=x> &amp; ~~h~~',
  'www.a.invalid mailto:b@a.invalid $x$ --orphan ... (c) a_b',
];

describeBrowser("Temporal's web UI", () => {
  test('a KfDef is found by its search attributes, read, and updated from the signal form', async () => {
    // The worker has to register the attributes itself.
    const temporal = await privateTemporal({ searchAttributes: [] });
    const [worker, { page, elsewhere }] = await Promise.all([startWorker({ temporal }), openPage(temporal.uiUrl)]);
    const [s, other] = [await scenario(worker), await scenario(worker)];
    const named = Object.fromEntries(hostile.map((name, index) => [name, [configMap(`odd-${index}`)]]));
    const broken = [configMap('fine'), manifest('v1', 'ConfigMap', 'misspelt', { dta: {} })];
    await Promise.all([s.send({ ...named, katib: broken }), other.apply({ app: [configMap('fine')] })]);
    await s.until((status) => status.applications.map(({ phase }) => phase).join() === 'Available,Available,Failed');

    const query = `KfkeepCluster="${worker.cluster}" AND KfkeepState="Degraded"`;
    await until(async () => (await s.temporal.workflow.count(query)).count === 1);
    expect((await s.temporal.workflow.count(`KfkeepNamespace="${other.namespace}"`)).count).toBe(1);
    await page.goto(`/namespaces/default/workflows?query=${encodeURIComponent(query)}`);
    const link = page.getByRole('link', { name: s.workflowId });
    await link.waitFor();
    expect(await page.getByRole('link', { name: other.workflowId }).count()).toBe(0);
    await link.click();
    await page.getByText('apply katib').first().waitFor({ state: 'attached' });

    await page.getByRole('tab', { name: 'User Metadata' }).click();
    const details = page.frameLocator('#user-metadata-current-details').locator('main');
    await details.locator('table').waitFor();
    const rows = await details
      .locator('tbody tr')
      .evaluateAll((all) => all.map((row: any) => [...row.cells].map((cell) => cell.textContent.trim())));
    expect(rows).toEqual([
      ['katib', 'Failed', '1\u00a0of\u00a02', expect.stringMatching(/misspelt.*\.dta: field not declared/)],
      ...hostile.map((name) => [name, 'Available', '1', '']),
    ]);
    expect(await details.locator('tbody td *').allTextContents()).toEqual(['Failed']);

    await page.getByRole('button', { name: 'More Actions' }).click();
    await page.getByText('Send a Signal').first().click();
    const form = page.getByRole('dialog', { name: 'Send a Signal' });
    await form.getByRole('button', { name: 'Select a signal' }).click();
    await form.getByRole('option', { name: 'update', exact: true }).click();
    await form
      .locator('.cm-content')
      .fill(JSON.stringify(s.kfDef({ katib: [configMap('fine'), configMap('mended')] })));
    // The editor lays out its text when it loses the focus, which moves the button from under a click.
    await form.locator('.cm-content').blur();
    await form.locator('.cm-line').nth(5).waitFor();
    await form.getByRole('button', { name: 'Submit' }).press('Enter');
    await form.waitFor({ state: 'hidden' });
    await s.until((status) => status.observedGeneration === 2 && application(status, 'katib').phase === 'Available');
    expect(await s.get(configMap('mended'))).toBeDefined();
    expect(elsewhere).toEqual([]);
  }, 300_000);
});
