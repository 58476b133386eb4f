/** The phase that changes nothing: ownership, the rules, a dry run of each object, and the time that it all takes. */
import { isShared } from '../../model/formats/annotations';
import { idOf, type KubeObject, type StringMap } from '../../model/kube/object';
import { isStep, whyLeftOut } from '../../model/semantics/hooks';
import { hashOf } from '../../model/util/hash';
import { mapParallel } from '../../model/util/parallel';
import { count } from '../../model/util/text';
import {
  addressKey,
  addressLost,
  addressOwner,
  balancerAddress,
  clusterAddress,
  isLoadBalancer,
  withLoadBalancer,
} from '../decide/load-balancers';
import { needsAnyOf, stageOf } from '../decide/order';
import { addressesNeeded, configHash, configRef, outsideConfigIds } from '../decide/render';
import { strayTriggerWarnings } from '../decide/steps';
import { isShortOfPods } from '../health/workload';
import { sourceHashOf } from '../payload';
import { revisionOf } from '../state/record';
import { creationOf, emptyDryRun, dryRunDiff, type DryRunResult } from './dry-run';
import { passGates } from './gates';
import { ensureNamespaces, missingNamespaces } from './namespaces';
import { DONE, waiting, type PhaseResult } from './result';
import type { Run } from './run';
import { noteReplicas } from './side-effects';
import { warnOfUndoneEdits } from './undone-edits';

/** Checks the request, and works out what it changes. */
export async function check(run: Run): Promise<PhaseResult> {
  const { operation } = run;
  const { objects } = await run.payload();
  run.say('check', count(objects.length, 'object'));
  operation.skipped = [];
  operation.addresses = await knownAddresses(run, objects);
  operation.outsideHashes = await outsideHashes(run, objects);
  const desired = [...(await run.desired()).values()];

  const found = emptyDryRun();
  const newNamespaces = await missingNamespaces(run, objects.filter(isShared));
  const deferred = await dryRunInOrder(run, desired, newNamespaces, found);
  if (found.leaving.length > 0) return waiting(`${found.leaving.join(', ')} to be deleted`);

  if (!operation.request.forced) await passGates(run, found);
  for (const [id, live] of found.live) if (found.changes[id]?.action === 'update') await warnOfUndoneEdits(run, live);
  operation.alreadyBroken = [...found.live].filter(([, live]) => isShortOfPods(live)).map(([id]) => id);
  if (Object.keys(found.snapshots).length > 0) await run.addSnapshots(found.snapshots, false);
  await noteReplicas(run, found.live);
  operation.changes = found.changes;
  operation.deferred = deferred.map(idOf);
  operation.unchanged = await changesNothing(run);
  if (operation.unchanged) await ensureNamespaces(run, objects.filter(isShared));
  else if (await onlyRecordsDigests(run)) operation.skipped.push(...objects.filter(isStep).map(idOf));
  else await warnOfSteps(run);
  return DONE;
}

/** Whether the cluster already is as the request wants it, so that no revision is needed. */
async function changesNothing(run: Run): Promise<boolean> {
  const { record, operation } = run;
  const source = (await run.stored(operation.request.payload)) ?? { objects: [] };
  return (
    run.changes.length + operation.deferred.length === 0 &&
    revisionOf(record, record.current)?.sourceHash === sourceHashOf(source) &&
    (!operation.request.holder ||
      withLoadBalancer((await run.payload()).objects).every((object) => addressKey(object) in operation.addresses))
  );
}

/** Whether the revision is new only in noting which digests were left out. That is no reason to run a migration again. */
async function onlyRecordsDigests(run: Run): Promise<boolean> {
  const { record, operation } = run;
  const { objects, unpinned = {} } = (await run.stored(operation.request.payload)) ?? {};
  return (
    Object.keys(unpinned).length > 0 &&
    run.changes.length + operation.deferred.length === 0 &&
    revisionOf(record, record.current)?.sourceHash === hashOf(objects)
  );
}

async function warnOfSteps(run: Run): Promise<void> {
  for (const object of (await run.stored(run.operation.request.payload))?.objects ?? []) {
    const reason = whyLeftOut(object);
    if (reason) run.warn(`${idOf(object)} is left out: ${reason}`);
  }
  for (const warning of strayTriggerWarnings(await run.desired())) run.warn(warning);
}

/** Dry-runs what the API server can judge now, and gives the objects that must wait for their prerequisites. */
async function dryRunInOrder(
  run: Run,
  desired: KubeObject[],
  newNamespaces: KubeObject[],
  found: DryRunResult,
): Promise<KubeObject[]> {
  const pending = (): KubeObject[] => [
    ...newNamespaces,
    ...desired.filter((object) => {
      const change = found.changes[idOf(object)];
      // Of the prerequisites that exist, only a changed definition alters what the API server accepts.
      return change?.stage === 'prepare' && (change.action === 'create' || object.kind === 'CustomResourceDefinition');
    }),
  ];
  const isNamespace = ({ kind }: KubeObject): boolean => kind === 'Namespace';
  const isEarly = (object: KubeObject): boolean => !isNamespace(object) && stageOf(object, true) === 'prepare';
  await dryRunDiff(run, desired.filter(isNamespace), found);

  const namespaces = pending();
  const early = desired.filter(isEarly);
  const inNewNamespaces = new Set(early.filter(needsAnyOf(namespaces)));
  await dryRunDiff(
    run,
    early.filter((object) => !inNewNamespaces.has(object)),
    found,
  );
  for (const object of inNewNamespaces) found.changes[idOf(object)] = creationOf(object);

  const prerequisites = pending();
  const rest = desired.filter((object) => !isNamespace(object) && !isEarly(object));
  const deferred = new Set(rest.filter(needsAnyOf(prerequisites)));
  await dryRunDiff(
    run,
    rest.filter((object) => !deferred.has(object)),
    found,
  );
  await dryRunDiff(run, [...deferred], found, false);
  return [...deferred];
}

/** The addresses that Services and Ingresses have now and will keep. */
async function knownAddresses(run: Run, objects: readonly KubeObject[]): Promise<StringMap> {
  const own = new Map(objects.map((object) => [idOf(object), object]));
  const keys = new Set([...addressesNeeded(objects), ...withLoadBalancer(objects).map(addressKey)]);
  const addresses: StringMap = {};
  await mapParallel([...keys], async (key) => {
    const ref = addressOwner(key);
    const live = await run.attempt(idOf(ref), () => run.kube.get(ref));
    const desired = own.get(idOf(ref));
    if (!live && !desired) {
      run.fail({
        cause: `the address of Service/${key} is needed, and there is no such Service`,
        details: ['fix: add it to the release, or deploy it first'],
      });
    }
    if (!live || (desired && (isLoadBalancer(desired) !== isLoadBalancer(live) || addressLost(live, desired)))) return;
    const isBalanced = ref.kind === 'Ingress' || isLoadBalancer(live);
    const address = isBalanced ? (balancerAddress(live) ?? run.record.addresses[key]) : clusterAddress(live);
    if (address) addresses[key] = address;
  });
  return addresses;
}

async function outsideHashes(run: Run, objects: readonly KubeObject[]): Promise<StringMap> {
  const hashes = await mapParallel(outsideConfigIds(objects, run.record.current !== undefined), async (id) => {
    return [id, configHash(await run.attempt(id, () => run.kube.get(configRef(id))))] as const;
  });
  return Object.fromEntries(hashes);
}
