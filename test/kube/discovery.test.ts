import { Discovery } from '../../kube/discovery.ts';

test('of two resources of one kind, as OpenShift has for Template, the one that stores objects is taken', async () => {
  const resources = [
    { name: 'processedtemplates', kind: 'Template', namespaced: true, verbs: ['create'] },
    { name: 'templates', kind: 'Template', namespaced: true, verbs: ['create', 'get', 'patch'] },
  ];
  const discovery = new Discovery({ getPath: async () => ({ resources }) } as any);
  expect(await discovery.find('template.openshift.io/v1', 'Template')).toMatchObject({ plural: 'templates' });
});
