import fc from 'fast-check';
import { annotated, claim, core, everything, named, plan, text, web, workload } from './support';

const fields = async (before: object, after: object) => (await plan(before, after)).objects[0].fields;
const APP = 'spec.template.spec.containers[app]';
const env = (...names: string[]) => web({ env: names.map((name) => ({ name, value: 'x' })) });

test('an inserted variable is one addition, not a row of edits', async () => {
  expect(await fields(env('A', 'B'), env('NEW', 'A', 'B'))).toEqual([
    { path: `${APP}.env[NEW]`, action: 'add', to: { name: 'NEW', value: 'x' } },
  ]);
});

test('a reorder is shown as one, and still restarts', async () => {
  const made = await plan(env('A', 'B'), env('B', 'A'));
  expect(made.objects[0].fields).toEqual([{ path: `${APP}.env`, action: 'reorder', from: ['A', 'B'], to: ['B', 'A'] }]);
  expect(made.rollouts).toHaveLength(1);
});

test('an argument inserted into a list without keys leaves the others alone', async () => {
  expect(await fields(web({ args: ['-a', '-c'] }), web({ args: ['-a', '-b', '-c'] }))).toEqual([
    { path: `${APP}.args[1]`, action: 'add', to: '-b' },
  ]);
});

test('one port number with two protocols is two ports', async () => {
  const service = (...ports: object[]) => core('Service', 's', { spec: { ports } });
  const [tcp, udp] = [
    { name: 't', port: 53 },
    { name: 'u', port: 53, protocol: 'UDP' },
  ];
  expect(await fields(service(tcp), service(udp, tcp))).toEqual([
    { path: 'spec.ports[53/UDP]', action: 'add', to: udp },
  ]);
});

test('values read as the author wrote them, defaults and quantities included', async () => {
  const sized = (replicas: number, memory: string) =>
    workload('Deployment', 'web', { resources: { limits: { memory } } }, {}, { replicas });
  expect(await fields(sized(1, '1024Mi'), sized(3, '1.5Gi'))).toEqual([
    { path: 'spec.replicas', action: 'change', from: 1, to: 3 },
    { path: `${APP}.resources.limits.memory`, action: 'change', from: '1024Mi', to: '1.5Gi' },
  ]);
});

test('a file in a ConfigMap gets a line diff with its neighbours only', async () => {
  const lines = Array.from({ length: 30 }, (_, index) => `line ${index}\n`).join('');
  const config = (content: string) => core('ConfigMap', 'c', { data: { 'app.conf': content } });
  expect(await fields(config(lines), config(lines.replace('line 10', 'ten')))).toEqual([
    {
      path: 'data["app.conf"]',
      action: 'change',
      lines: [' …', ' line 8', ' line 9', '-line 10', '+ten', ' line 11', ' line 12', ' …'],
    },
  ]);
});

test('a change deep in a long value stays in view', async () => {
  const config = (middle: string) =>
    core('ConfigMap', 'c', { data: { k: `${'a'.repeat(900)}${middle}${'z'.repeat(900)}` } });
  expect(text(await plan(config('OLD'), config('NEW')))).toMatch(/- +…a+OLDz+…\n +\+ +…a+NEWz+…/);
});

test('keys named like the properties of every object are ordinary keys', async () => {
  const config = (data: string) => core('ConfigMap', 'c', { data: JSON.parse(data) });
  const changed = await fields(config('{"a":"1"}'), config('{"a":"1","constructor":"x","__proto__":"y"}'));
  expect(changed.map(({ path, action }) => [path, action])).toEqual([
    ['data.constructor', 'add'],
    ['data.__proto__', 'add'],
  ]);
});

test('no edit of a custom resource is left out', async () => {
  const custom = (spec: unknown) => ({
    apiVersion: 'example.com/v1',
    kind: 'Thing',
    metadata: { name: 't' },
    spec: { spec },
  });
  const property = fc.asyncProperty(fc.jsonValue({ maxDepth: 3 }), fc.jsonValue({ maxDepth: 3 }), async (from, to) => {
    const made = await plan(custom(from), custom(to));
    for (const change of made.objects) expect(change.fields).not.toEqual([]);
    expect(everything(made)).toContain(made.verdict);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test('values of the wrong shape are judged, not crashed on', async () => {
  for (const pod of [
    { containers: [null] },
    { containers: { name: 'a' } },
    { initContainers: 'x' },
    { volumes: [1] },
  ]) {
    const broken = workload('Deployment', 'web', {}, pod);
    for (const made of [await plan(web(), broken), await plan(undefined, broken)]) {
      expect(everything(made)).toContain('invalid-object');
    }
  }
});

describe("a Secret's values are never printed", () => {
  const secret = (fields: object) => core('Secret', 's', fields);
  const encoded = Buffer.from('hunter2').toString('base64');
  const base = secret({ data: { other: 'eA==' } });

  test.each<[string, object]>([
    ['data', secret({ data: { password: encoded } })],
    ['stringData', secret({ stringData: { password: 'hunter2' } })],
    ['several lines', secret({ stringData: { other: 'x\nhunter2\n' } })],
    ['data that is not base64', secret({ data: { password: 'hunter2!' } })],
    ['a mistyped field', secret({ stringdata: { password: 'hunter2' } })],
    ['a misplaced key', secret({ password: 'hunter2' })],
    ['data as text', secret({ data: 'hunter2' })],
    ['data as a list', secret({ data: ['hunter2'] })],
    ["a tool's copy in an annotation", annotated(base, { 'kapp.k14s.io/original': `{"data":{"p":"${encoded}"}}` })],
  ])('%s', async (_name, after) => {
    for (const made of [await plan(base, after), await plan(after, base), await plan(undefined, after)]) {
      expect(made.objects[0].fields).not.toEqual([]);
      expect(everything(made)).not.toMatch(new RegExp(`hunter2|${encoded.slice(0, 8)}`));
    }
  });
});

describe('accepts and policies', () => {
  const DELETED = 'data-deleted:PersistentVolumeClaim/default/data';

  test('an accept turns one destructive finding on one object into review', async () => {
    const other = { ...claim(), metadata: { name: 'other' } };
    expect((await plan([web(), claim()], [web()], { accept: [DELETED] })).verdict).toBe('review');
    expect((await plan([web(), claim(), other], [web()], { accept: [DELETED] })).verdict).toBe('blocked');
  });

  test('what will be rejected cannot be accepted, and the plan says so', async () => {
    const made = await plan(web(), web({ image: 'app,' }), { accept: ['malformed-image:Deployment/default/web'] });
    expect(made.verdict).toBe('blocked');
    expect(made.notes).toEqual([expect.stringContaining('destroys nothing')]);
  });

  test('a fault in an object that the change does not touch does not block', async () => {
    const broken = workload('Deployment', 'old', { image: 'app,' });
    expect((await plan([broken, web()], [broken, web({ image: 'team/app:1.1' })])).verdict).toBe('safe');
  });

  test('a waived finding shows its reason and does not count', async () => {
    const rule = {
      id: 'team-label',
      severity: 'blocked' as const,
      fix: 'add it',
      check: () => [{ message: 'no team' }],
    };
    const after = annotated(web(), { 'rollsafe.dev/waive': '{"team-label":"shared by all"}' });
    const made = await plan(web(), after, { rules: [rule] });
    expect([made.verdict, named(made)]).toEqual(['safe', ['team-label:Deployment/default/web']]);
    expect(text(made)).toContain('reason: shared by all');
  });
});
