import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { everything, plan } from './support';

const CASES = join(__dirname, 'cases');

test.each(readdirSync(CASES))('%s', async (name) => {
  const expected = JSON.parse(readFileSync(join(CASES, name, 'expect.json'), 'utf8'));

  const made = await plan(join(CASES, name, 'before.yaml'), join(CASES, name, 'after.yaml'));

  expect(expected.verdict).toContain(made.verdict);
  if (expected.restarts) expect(made.rollouts.map((rollout) => rollout.name).sort()).toEqual(expected.restarts);
  const floors = Object.fromEntries(made.rollouts.map((rollout) => [rollout.name, rollout.minAvailable]));
  expect(floors).toMatchObject(expected.minAvailable ?? {});
  for (const secret of expected.hidden ?? []) expect(everything(made)).not.toContain(secret);
});
