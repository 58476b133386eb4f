/** The phases that write the release's objects. */
import { annotationOf, GATE_INJECTION_LABEL, isShared } from '../../model/formats/annotations';
import { idOf, isKind, isWorkload, type KubeObject } from '../../model/kube/object';
import { mapParallel } from '../../model/util/parallel';
import { listed } from '../../model/util/values';
import { withoutFilledIn } from '../decide/drift';
import { isLeaf } from '../decide/field-sets';
import { handFields, strayFields } from '../decide/fields';
import { withoutTtl } from '../decide/jobs';
import { inGroups } from '../decide/order';
import { claim, FORMER_OWNER } from '../decide/ownership';
import { templateHashOf } from '../decide/template';
import { readerOf } from '../kube/read-all';
import { isConditionTrue, type Condition, type Live } from '../kube/types';
import type { ObjectWrite, Stage } from '../state/record';
import { resizeClaims } from './claim-templates';
import { emptyDryRun, haltOn, dryRunDiff } from './dry-run';
import { ensureNamespaces } from './namespaces';
import { readWorkload } from './observe';
import { takeOver } from './put-back';
import { DONE, waiting, type PhaseResult } from './result';
import { Halt, type Run } from './run';
import { deletesScaledClaims, retainingClaims, wouldLoseClaims } from './scale-down';
import { unstick } from './stateful-sets';
import { warnOfUndoneEdits } from './undone-edits';

const ESTABLISH_SECONDS = 60;
const SHRINK_SECONDS = 600;
const VERBS = { create: 'created', update: 'updated', adopt: 'adopted' };

/** Writes the prerequisites, and then checks the objects that needed them. */
export async function prepare(run: Run): Promise<PhaseResult> {
  const { operation } = run;
  await ensureNamespaces(run, (await run.payload()).objects.filter(isShared));
  const written = await writeStage(run, 'prepare');
  const desired = await run.desired();
  const deferred = operation.deferred.flatMap((id) => desired.get(id) ?? []);
  if (deferred.length === 0) return DONE;

  run.kube.rediscover();
  const unready = written.find(
    (live) =>
      isKind(live, 'CustomResourceDefinition') &&
      !isConditionTrue(live as Live<unknown, { conditions?: Condition[] }>, 'Established'),
  );
  const scopes = await mapParallel(deferred, (object) => run.kube.isNamespaced(object));
  const definesKinds = written.some((live) => isKind(live, 'CustomResourceDefinition'));
  if ((unready || (definesKinds && scopes.includes(undefined))) && run.seconds < ESTABLISH_SECONDS)
    return waiting('the new kinds to be served');

  const found = emptyDryRun();
  await dryRunDiff(run, deferred, found);
  if (found.leaving.length > 0) return waiting(`${found.leaving.join(', ')} to be deleted`);
  haltOn(found.failures);
  if (Object.keys(found.snapshots).length > 0) await run.addSnapshots(found.snapshots);
  Object.assign(operation.changes, found.changes);
  operation.deferred = [];
  return DONE;
}

/** Writes what pods read and need: config, rights and claims. */
export async function config(run: Run): Promise<PhaseResult> {
  await writeStage(run, 'config');
  return DONE;
}

/** Writes everything that is left. All workloads are written before any is waited for, so they roll side by side. */
export async function apply(run: Run): Promise<PhaseResult> {
  const shrinking = run.operation.request.forced ? await shrinkKeepingClaims(run) : [];
  if (shrinking.length > 0 && run.seconds < SHRINK_SECONDS) return waiting(`pods of ${listed(shrinking)} to stop`);
  if (shrinking.length > 0) {
    throw new Halt({
      cause: `${listed(shrinking)} has not shrunk in ${SHRINK_SECONDS} s, and whenScaled: Delete would delete claims`,
      details: ['fix: see why its last pods do not stop, and roll back again'],
    });
  }
  await writeStage(run, 'apply');
  return DONE;
}

/** Shrinks the StatefulSets that would lose claims, and gives the ids of those that have not finished. */
async function shrinkKeepingClaims(run: Run): Promise<string[]> {
  const desired = await run.desired();
  const shrinking = await mapParallel(run.changes, async ([id, change]) => {
    const object = desired.get(id);
    const seen = object && deletesScaledClaims(object) ? await readWorkload(run.kube, object) : undefined;
    if (!object || !seen || !(await wouldLoseClaims(run, seen.workload, object))) return undefined;
    await run.attempt(id, () => write(run, change, retainingClaims(run, object), seen.workload));
    await unstick(run, seen);
    return id;
  });
  return shrinking.filter((id) => id !== undefined);
}

/** Writes the objects of one stage, in order, and gives them as the cluster has stored them. */
export async function writeStage(run: Run, stage: Stage): Promise<Live[]> {
  const desired = await run.desired();
  const written: (Live | undefined)[] = [];
  const changes = run.changes.filter(([, change]) => change.stage === stage);
  for (const group of inGroups(changes, ([, { ref }]) => ref)) {
    const read = await readerOf(
      run.kube,
      group.map(([, { ref }]) => ref),
    );
    const results = await mapParallel(group, async ([id, change]) => {
      const object = desired.get(id);
      return object && run.attempt(id, async () => write(run, change, object, await read(object)));
    });
    written.push(...results);
  }
  return written.filter((live) => live !== undefined);
}

/** Writes one object over `live`, which is what the cluster has under its name. */
export async function write(
  run: Run,
  change: ObjectWrite,
  object: KubeObject,
  live: Live | undefined,
): Promise<Live | undefined> {
  const id = idOf(object);
  // Another release may have made the object since the check.
  const action = claim(id, live, run.owner, change.action === 'adopt');
  if (typeof action !== 'string') return void run.fail(action);
  if (live && live.metadata.uid === change.replaces) {
    await run.kube.delete(live);
    return write(run, change, object, undefined);
  }
  const manifest = change.holdsTtl ? withoutTtl(object) : object;
  const next = withoutFilledIn(isKind(object, 'Namespace') ? keepingGates(manifest, live) : manifest, live);
  // Steps and canaries can put hours between the check and this write. What the engine itself removed has no manager.
  if (live && action === 'update' && !isLeaf(handFields(live))) await warnOfUndoneEdits(run, live, ({ by }) => by);
  if (live) await takeOver(run, await resizeClaims(run, live, next), next);
  let stored = await run.kube.apply(next);
  if (!isLeaf(strayFields(stored))) {
    // The API server names the owners of an object that had none only at its first apply.
    await takeOver(run, stored, next);
    stored = await run.kube.apply(next);
  }
  if (annotationOf(stored, FORMER_OWNER))
    await run.kube.patch(stored, { metadata: { annotations: { [FORMER_OWNER]: null } } });
  if (isWorkload(object) && !change.restarts && change.templateHash !== templateHashOf(stored)) {
    // Someone has changed the template since the dry run.
    Object.assign(change, { watch: true, restarts: true });
  }
  if (change.templateHash === templateHashOf(stored)) change.restarts = false;
  run.say(id, VERBS[change.action]);
  return stored;
}

/** Other releases may rely on the label without having written it. */
function keepingGates(namespace: KubeObject, live: Live | undefined): KubeObject {
  const value = live?.metadata.labels?.[GATE_INJECTION_LABEL];
  if (value === undefined) return namespace;
  return {
    ...namespace,
    metadata: { ...namespace.metadata, labels: { [GATE_INJECTION_LABEL]: value, ...namespace.metadata.labels } },
  };
}
