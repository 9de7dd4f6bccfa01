import { holderName } from '../../../engine/objects/ownership/marks.ts';
import { blankRecord, type Entry } from '../../../engine/store/record.ts';
import { Records } from '../../../engine/store/records.ts';
import { KubeError } from '../../../kube/errors.ts';

const id = { cluster: 'here', namespace: 'ns', name: 'demo' };
const entry = (digest: string): Entry => ({ apiVersion: 'v1', application: 'a', digest, revision: 1 });

/** An API server's Secrets, holding a record of two parts. */
async function cluster() {
  const secrets = new Map<string, any>();
  const partsRead: string[] = [];
  let version = 0;
  const put = (secret) => {
    const stored = { ...secret, metadata: { ...secret.metadata, uid: 'uid', resourceVersion: String(++version) } };
    secrets.set(secret.metadata.name, stored);
    return stored;
  };
  const client: any = {
    async get({ name }) {
      if (name.startsWith('record-part')) partsRead.push(name);
      return secrets.get(name);
    },
    create: async (_, secret) => put(secret),
    async replace({ name }, secret) {
      if (secrets.get(name).metadata.resourceVersion === secret.metadata.resourceVersion) return put(secret);
      throw KubeError.fromReply(409, '{}', undefined);
    },
    delete: async ({ name }) => secrets.delete(name),
  };
  const objects = { large: entry('x'.repeat(1_000_000)) };
  await new Records(client).create(id, { ...blankRecord({ startedAt: 0, sequence: 0 }, 'epoch'), objects });
  return { client, partsRead };
}

const add = (records: Records, key: string) =>
  records.update(id, (record, withEntries) => withEntries(record, { [key]: entry(key) }));

test('steps that read a record at the same time fetch and parse it once', async () => {
  const { client, partsRead } = await cluster();
  const records = new Records(client);
  const read = await Promise.all(Array.from({ length: 32 }, () => records.read(holderName(id))));
  expect(partsRead).toHaveLength(1);
  expect(new Set(read).size).toBe(1);
});

test('changes that share a write share one copy of the entries, and leave earlier records as they were', async () => {
  const records = new Records((await cluster()).client);
  const [first, second, third] = await Promise.all(['a', 'b', 'c'].map((key) => add(records, key)));
  expect(Object.keys(first.objects)).toEqual(['large', 'a']);
  expect(Object.keys(third.objects)).toEqual(['large', 'a', 'b', 'c']);
  expect(second.objects).toBe(third.objects);
});

test("a change that loses to another worker's is made again on that worker's record", async () => {
  const { client } = await cluster();
  const [ours, theirs] = [new Records(client), new Records(client)];
  const before = await ours.read(holderName(id));
  await add(theirs, 'theirs');
  expect(Object.keys((await add(ours, 'ours')).objects)).toEqual(['large', 'theirs', 'ours']);
  expect(Object.keys(before!.objects)).toEqual(['large']);
});
