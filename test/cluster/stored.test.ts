/** What a released engine left in a cluster still works. */
import inventory from '../stability/stored/inventory-1.json';
import { exited, namesIn } from './engine/fixtures';
import { deleteNamespace, get, kubectl, kubectlApply } from './support/kube';
import { rollsafe } from './support/process';

const NAMESPACE = 'stored-1';

async function command(...args: string[]) {
  return exited(await rollsafe([...args, '--release', 'stored', '--namespace', NAMESPACE]), 0).stdout;
}

afterAll(() => deleteNamespace(NAMESPACE));

test('an inventory of format 1 shows its history, rolls back and is deleted', async () => {
  await kubectl('delete', 'namespace', NAMESPACE, '--ignore-not-found');
  await kubectl('create', 'namespace', NAMESPACE);
  await kubectlApply(inventory, '--field-manager=rollsafe');
  expect(JSON.parse(await command('history', '--format', 'json')).revisions).toMatchObject([
    { revision: 1, result: 'deployed', live: false },
    { revision: 2, result: 'deployed', live: true },
  ]);

  await command('rollback');
  expect(await namesIn(NAMESPACE, 'configmaps')).toEqual(['ConfigMap/dropped', 'ConfigMap/kept']);
  expect((await get('configmap', 'kept', '-n', NAMESPACE)).data).toEqual({ key: 'first' });

  await command('delete');
  expect(await namesIn(NAMESPACE, 'configmaps,secrets')).toEqual([]);
});
