/** One tick of an operation: its phase runs once. */
import { idOf } from '../model/kube/object';
import { messageOf } from '../model/util/errors';
import { recordsIn } from '../model/util/values';
import { removeCanaries, stopCanaries } from './canary/cleanup';
import { oneLine, redact } from './decide/messages';
import { advance, canRestore, fail, hasBegun } from './decide/transitions';
import { isTransient } from './kube/errors';
import { ignoreFailures, webhooksBehind } from './kube/own-webhooks';
import { canary, prepareCanaries, retire } from './phases/canary';
import { check } from './phases/check';
import { pull } from './phases/pull';
import { commitRevision, prune, remove } from './phases/remove';
import { repair, repairRolled } from './phases/repair';
import { clean, revert, settle } from './phases/restore';
import { Halt, type PhaseFunction, type Run } from './phases/run';
import { services } from './phases/services';
import { noteStalePods } from './phases/stale-pods';
import { beforeSteps, restoreSteps, steps } from './phases/steps';
import { verify } from './phases/verify';
import { explainWait, watch } from './phases/watch';
import { apply, config, prepare } from './phases/write';
import { LockLost } from './state/lock';
import { type Failure, type Phase } from './state/record';

const PHASES: Record<Phase, PhaseFunction> = {
  check,
  prepare,
  pull,
  services,
  config: inTurn(prepareCanaries, config),
  'before-steps': beforeSteps,
  canary,
  apply,
  repair,
  watch: inTurn(watch, repairRolled),
  retire,
  steps,
  verify,
  prune,
  revert: inTurn(stopCanaries, revert),
  settle,
  'restore-steps': restoreSteps,
  clean: inTurn(removeCanaries, clean),
  remove,
};

const WEBHOOK_PATIENCE_MS = 20_000;
/** No new write begins once the time is over. */
const WRITING: Phase[] = ['prepare', 'config', 'apply'];
/** Phases that report their own progress. */
const REPORTING: Phase[] = [
  'canary',
  'retire',
  'pull',
  'before-steps',
  'repair',
  'watch',
  'settle',
  'steps',
  'restore-steps',
];

/** `moved`: go on at once. `waiting`: go on after a pause. `over`: the operation has ended. */
export type TickResult = 'moved' | 'waiting' | 'over';

/** Runs the operation's phase once, and moves the operation on. Errors that may pass are thrown. */
export async function tick(run: Run): Promise<TickResult> {
  const { operation, kube } = run;
  try {
    if (operation.phase === 'prune' && !operation.unchanged && run.record.current !== operation.revision) {
      // Saved before anything is deleted.
      await commitRevision(run);
      return 'moved';
    }
    const abortedBy = canRestore(operation) ? (await run.control()).abort : undefined;
    if (abortedBy) return await abort(run, { cause: `${oneLine(abortedBy)} aborted the deploy`, details: [] });
    if (WRITING.includes(operation.phase) && canRestore(operation) && run.isLate)
      await giveUp(run, 'its turn to write');
    const result = await PHASES[operation.phase](run);
    if (result.state === 'failed') return await abort(run, result.failure);
    operation.troubleSince = undefined;
    if (result.state === 'waiting') return await waitOrGiveUp(run, result.waitsFor);
    return advance(operation, kube.now()) ? 'moved' : 'over';
  } catch (error) {
    if (error instanceof LockLost) throw error;
    if (isTransient(error) && !run.isOutOfPatience) {
      operation.troubleSince ??= kube.now();
      await getPastOwnWebhook(run, error);
      throw error;
    }
    return abort(run, error instanceof Halt ? error.failure : { cause: oneLine(messageOf(error), 700), details: [] });
  }
}

/** Fails the operation's phase. */
export async function abort(run: Run, { cause, details }: Failure): Promise<TickResult> {
  // Reading the objects makes their secret values known to `redact`.
  await run.desired().catch(() => undefined);
  const failure = { cause: redact(cause), details: details.map((line) => redact(line)) };
  const restores = canRestore(run.operation);
  // Saved with the failure, since a run that is killed while it puts config back could no longer tell them.
  if (restores) await noteStalePods(run).catch(() => undefined);
  if (!fail(run.operation, failure, run.kube.now())) return 'over';
  if (restores && hasBegun(run.operation)) run.say('failed, restoring', failure.cause);
  return 'moved';
}

/** A phase that does one thing, and another once that is done. */
function inTurn(first: PhaseFunction, second: PhaseFunction): PhaseFunction {
  return async (run) => {
    const result = await first(run);
    return result.state === 'done' ? second(run) : result;
  };
}

/** A webhook that stays in the release gets time to come back. One that is being removed or undone does not. */
async function getPastOwnWebhook(run: Run, error: unknown): Promise<void> {
  const { operation, kube } = run;
  const isPatient = canRestore(operation) && kube.now() - (operation.troubleSince ?? 0) < WEBHOOK_PATIENCE_MS;
  for (const webhook of await webhooksBehind(kube, run.owner, error)) {
    const next = isPatient ? (await run.desired()).get(idOf(webhook.configuration)) : undefined;
    if (recordsIn(next?.webhooks).some(({ name }) => name === webhook.name)) continue;
    await ignoreFailures(kube, webhook);
    run.warn(`the release's webhook ${webhook.name} did not answer, so its failures were ignored during this run`);
  }
}

async function waitOrGiveUp(run: Run, waitsFor: string): Promise<TickResult> {
  if (run.isLate) await giveUp(run, waitsFor);
  if (!REPORTING.includes(run.operation.phase)) run.say('waiting for', waitsFor);
  return 'waiting';
}

async function giveUp(run: Run, waitsFor: string): Promise<never> {
  const { request, phase } = run.operation;
  const [limit, fix] = request.hourLimited
    ? [
        "CloudFormation's hour is nearly over",
        'replace more pods at once, shorten the drain, or gate only the first wave',
      ]
    : ['the timeout is over', 'give it a longer --timeout'];
  const watched = run.changes.flatMap(([, change]) => (phase === 'watch' && change.watch ? [change.ref] : []));
  const details = [...(await explainWait(run, watched)), `fix, if it is only slow: ${fix}`];
  throw new Halt({ cause: `${limit}, still waiting for ${waitsFor}`, details });
}
