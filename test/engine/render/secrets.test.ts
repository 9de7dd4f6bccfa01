import fc from 'fast-check';
import { Substitution } from '../../../engine/render/substitute.ts';
import { parseYaml } from '../../../engine/render/yaml.ts';
import { deployment, kfDefFor, problemOf, render } from '../../support/render.ts';

const files = {
  'app/kustomization.yaml': {
    resources: ['web.yaml'],
    secretGenerator: [{ name: 'login', literals: ['password=default'] }],
    configMapGenerator: [{ name: 'params', envs: ['params.env'] }],
  },
  'app/web.yaml': deployment('web', { envFrom: [{ secretRef: { name: 'login' } }] }),
  'app/params.env': 'host=\n',
};
const secretPatch = (body) => ({ patch: `apiVersion: v1\nkind: Secret\nmetadata: {name: login}\n${body}` });

describe('substitution', () => {
  const config = {
    parameters: [{ name: 'host', value: '${SUB:=www}.${DOMAIN}' }],
    patches: [
      secretPatch('stringData:\n  password: ${PASSWORD}\n  pin: "${COUNT}"\n  script: echo $${HOME} $(date)'),
      { patch: '- {op: add, path: /spec/replicas, value: ${COUNT}}', target: { kind: 'Deployment' } },
    ],
  };
  const values = { DOMAIN: 'example.org', PASSWORD: 'a: "b" #\n$& ${COUNT}', COUNT: '3', UNUSED: 'unused' };

  test('fills patches and parameters, and a value stays text', async () => {
    const { objects, sensitive } = await render(files, config, { values });
    const [params, secret, web] = objects;
    expect(params.data.host).toBe('www.example.org');
    expect(secret.stringData).toEqual({ password: values.PASSWORD, pin: '3', script: 'echo ${HOME} $(date)' });
    expect(web.spec.replicas).toBe(3);
    expect(sensitive.sort()).toEqual(['3', values.PASSWORD, 'example.org']);
  });

  test('another value is another build, and the same one is not', async () => {
    const keyWith = async (changes) => (await render(files, config, { values: { ...values, ...changes } })).key;
    expect(await keyWith({ PASSWORD: 'other' })).not.toBe(await keyWith({}));
    expect(await keyWith({ UNUSED: 'other' })).toBe(await keyWith({}));
  });

  test('does nothing without substituteFrom', async () => {
    const { objects } = await render(files, { parameters: config.parameters });
    expect(objects[0].data.host).toBe('${SUB:=www}.${DOMAIN}');
  });

  test('a missing variable is an error, not an empty password', async () => {
    const { reason, message } = await problemOf(render(files, config, { values: { DOMAIN: 'x.org', PASWORD: 'x' } }));
    expect(reason).toBe('SubstitutionFailed');
    expect(message).toMatch(/^patch 1 uses \$\{PASSWORD\}.*did you mean "PASWORD"/);
  });

  test('no value changes the structure of a patch', () => {
    const patches = [{ patch: `a: "\${V}"\nb: x\${V}\nc: |-\n  \${V}\n` }];
    const { kustomizeConfig } = kfDefFor('repo', [{ patches }]).spec.applications[0]!;
    const property = fc.property(fc.string({ unit: 'binary' }), (V) => {
      const { patch } = new Substitution({ V }).apply(kustomizeConfig).patches[0]!;
      expect(parseYaml(patch, 'patch', '1.2')).toEqual([{ a: V, b: `x${V}`, c: V }]);
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });
});

describe('no error quotes a secret', () => {
  const secret = 'apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  key: MARKER-one\n';
  const repo = (fields, text = secret) => ({
    'app/kustomization.yaml': { resources: ['s.yaml'], ...fields },
    'app/s.yaml': text,
  });
  const onSecret = { kind: 'Secret', version: 'v1', name: 's' };
  const cut = {
    source: { kind: 'Secret', fieldPath: 'stringData.key', options: { delimiter: ',', index: 4 } },
    targets: [{ select: onSecret }],
  };

  test.each([
    ['an alias', repo({}, `${secret}  b: *MARKER\n`), /unknown anchor/],
    ['a tag', repo({}, `${secret}  b: !!int MARKER-long-enough-to-be-cut\n`), /cannot decode/],
    ['a template', repo({}, `${secret}  b: {{MARKER}}\n`), /invalid map key/],
    [
      'no name',
      repo({}, 'apiVersion: v1\nkind: Secret\nmetadata: {annotations: {a: MARKER}}'),
      /missing metadata.name/,
    ],
    ['a literal', repo({ secretGenerator: [{ name: 'g', literals: ['MARKER', 'a=MARKER-two'] }] }), /key=value/],
    [
      'an env file',
      { ...repo({ secretGenerator: [{ name: 'g', envs: ['e'] }] }), 'app/e': Buffer.from('a=\xffMARKER', 'latin1') },
      /UTF-8/,
    ],
    [
      'a patch too long to be read to its end',
      repo({ patches: [{ patch: `a: ${'MARKER '.repeat(60_000)}` }] }),
      /PatchTransformer/,
    ],
    ['an inline patch', repo({ patches: [{ patch: 'stringData: {a: MARKER}' }] }), /unable to parse/],
    [
      'a patch file',
      { ...repo({ patches: [{ path: 'p.yaml' }] }), 'app/p.yaml': 'stringData: {a: MARKER}' },
      /p\.yaml/,
    ],
    ['a JSON patch', repo({ patchesJson6902: [{ target: onSecret, patch: 'op: MARKER' }] }), /cannot unmarshal/],
    ['a wrong type', repo({ patches: [{ patch: secret.replace(/\n {2}key.*/, ' [MARKER]') }] }), /wrong node kind/],
    ['a replacement', repo({ replacements: [cut] }), /out of bounds/],
    ['a value where a key should be', repo({}, `${secret}  MARKER-one: a\n  MARKER-one: b\n`), /already defined/],
    [
      'a kustomization',
      { 'app/kustomization.yaml': 'secretGenerator: [{literals: [*MARKER]}]' },
      /kustomization.yaml:1: invalid YAML/,
    ],
  ])('%s', async (_, input, cause) => {
    const { message } = await problemOf(render(input));
    expect(message).toMatch(cause);
    expect(message).not.toMatch(/MARKER|77 65 82/);
  });

  test.each([
    ['stringData: {a: "${V}"}', /unable to parse/],
    ['apiVersion: v1\nkind: Secret\nmetadata: {name: "${V}"}', /no resource matches/],
    ['apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: ["${V}"]', /wrong node kind/],
    ['a: "${V}"\n b: [', /^patch 1:2: invalid YAML/],
  ])('nor a substituted value: %j', async (patch, cause) => {
    const values = { V: `MARKER "quoted" ${'and MARKER '.repeat(12)}\nMARKER` };
    const { message } = await problemOf(render(repo({}), { patches: [{ patch }] }, { values }));
    expect(message).toMatch(cause);
    expect(message).not.toContain('MARKER');
  });
});

test('an error that quotes a whole object hides it, and keeps its cause', async () => {
  const odd = String.raw`{apiVersion: v1, kind: Secret, metadata: {name: odd}, stringData: {a: "MARKER\x80"}}`;
  const { message } = await problemOf(
    render({ 'app/kustomization.yaml': { resources: ['odd.yaml'] }, 'app/odd.yaml': odd }),
  );
  expect(message).toMatch(/failed: in an object, control characters are not allowed$/);
});
