import { setTimeout as sleep } from 'node:timers/promises';
import { stageName, type Canary } from '../rollout/canary/state';
import { canRestore } from '../rollout/decide/transitions';
import type { Lease, Operation } from '../rollout/state/record';
import { parseFlags, type Spec } from './command';
import { recordOf, RELEASE_FLAGS, targetOf, type Target } from './release';

const POLL_MS = 500;

export const spec = {
  name: 'promote',
  usage: ['--release NAME [--full] [FLAGS]'],
  about: `Ends the current stage of each canary in the deploy that is under way, wherever it runs: it gives the approval,
and cuts the bake short. The stage's pods must still become available, and its steps must pass.`,
  flags: {
    ...RELEASE_FLAGS,
    full: { type: 'boolean', help: 'skip all stages and signals that are left, and roll every pod' },
  },
  exits: `Exits 0 when the run has been told, 1 when there is nothing to promote or the run is dead, and 2 on input it cannot use.`,
} as const satisfies Spec;

/** Runs `rollsafe promote`. */
export async function run(args: string[]): Promise<number> {
  const { values } = parseFlags(spec, args);
  const target = targetOf(values);
  const { kube, store } = target;
  const { operation, lease } = await recordOf(target);
  const refuse = (why: string): number => {
    console.error(`rollsafe: release ${store.release.name}: ${why}`);
    return 1;
  };
  if (!operation || !canRestore(operation)) return refuse('no deploy is under way');
  const { id, by } = operation.request;
  const dead = `the run of ${by} is dead; deploy the same objects to take it up, or run "rollsafe abort"`;
  if (!lease || lease.until <= kube.now()) return refuse(dead);

  const control = await store.readControl(id);
  if (control.abort) return refuse(`${control.abort} has aborted the deploy`);
  const open = atAStage(operation);
  if (!values.full && open.length === 0)
    return refuse(`the deploy of ${by} is at no stage of a canary; see "rollsafe status"`);
  const promoted = { ...control.promoted, ...Object.fromEntries(open.map(([object, { stage }]) => [object, stage])) };
  await store.writeControl(id, { ...control, ...(values.full ? { full: target.request.by } : { promoted }) });
  if (!(await isAlive(target, lease))) return refuse(`${dead}\n  the promotion is kept for the run that takes it up`);

  if (values.full) console.log(`promoted the deploy of ${by} in full`);
  else for (const [object, canary] of open) console.log(`promoted ${object}: ${stageName(canary)}`);
  return 0;
}

/** A lease outlasts a killed run, so this waits until the run renews it or ends, or loses it. */
async function isAlive({ kube, store }: Target, seen: Lease): Promise<boolean> {
  for (; ; await sleep(POLL_MS)) {
    const { operation, lease } = (await store.readRecord())?.record ?? {};
    if (!operation) return true;
    if (lease?.requestId !== seen.requestId || lease.until <= kube.now()) return false;
    if (lease.until !== seen.until) return true;
  }
}

function atAStage({ phase, canaries = {} }: Operation): [string, Canary][] {
  return Object.entries(canaries).filter(([, { activity, bake }]) =>
    phase === 'canary' ? activity !== 'passed' : phase === 'retire' && bake,
  );
}
