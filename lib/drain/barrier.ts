/** The wait that keeps a client from reconnecting to a pod that is about to close it again. */
import { now, sleep } from './clock';
import type { Deployment, DeploymentReader } from './kubernetes';
import type { DrainSettings } from './settings';

const POLL_SECONDS = 1;
const REQUEST_SECONDS = 5;

/** What the barrier needs from the drain. */
export interface BarrierContext {
  readonly settings: DrainSettings;
  readonly read: DeploymentReader;
  /** Whether the pod holds no socket. */
  readonly isIdle: () => boolean;
  readonly log: (message: string) => void;
}

/** Why a closed client could not yet reconnect for good, or `undefined` if it could. */
export function obstacle(deployment: Deployment | undefined): string | undefined {
  if (!deployment || deployment.metadata.deletionTimestamp) return undefined;
  const { observedGeneration = 0, replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = deployment.status ?? {};
  // Just after a template change, the counts still describe the previous template, and look finished.
  if (observedGeneration < deployment.metadata.generation) return 'the status is older than the last change';
  // Both counts leave out terminating pods.
  if (replicas > updatedReplicas) return `${replicas - updatedReplicas} old pod(s) still take connections`;
  if (availableReplicas === 0 && deployment.spec.replicas !== 0) return 'no other pod is available';
  return undefined;
}

/**
 * Returns once the barrier has been clear for the settle time, or after the barrier and settle times together.
 *
 * Polling goes on while settling, because a rollback or a second rollout makes the new pods old in their turn.
 */
export async function waitAtBarrier(context: BarrierContext): Promise<void> {
  const { settings, isIdle, log } = context;
  const began = now();
  const deadline = began + settings.barrierSeconds + settings.settleSeconds;
  const watch = new BarrierWatch(context, deadline);
  const settled = (): number => (watch.clearSince ?? Infinity) + settings.settleSeconds;

  while (now() < Math.min(deadline, settled())) {
    // With no client to move, only the pod's own deregistration is worth waiting for.
    if (isIdle() && now() >= began + settings.settleSeconds) return;
    await watch.poll(Math.min(deadline, settled()));
    await sleep(Math.min(POLL_SECONDS, deadline - now(), settled() - now()));
  }
  if (watch.clearSince === undefined && settings.barrierSeconds > 0) {
    log('the wait is over and the barrier was not seen clear; some clients may reconnect twice');
  }
}

/** Follows the Deployment, and logs each change of state once. */
class BarrierWatch {
  /** When the barrier was first seen clear, with no obstacle seen since. */
  public clearSince?: number;
  private state?: string;

  constructor(
    private readonly context: BarrierContext,
    private readonly deadline: number,
  ) {}

  public async poll(until: number): Promise<void> {
    const signal = AbortSignal.timeout(Math.ceil(Math.max(0, Math.min(REQUEST_SECONDS, until - now())) * 1000));
    try {
      this.observe(obstacle(await this.context.read(signal)));
    } catch (error) {
      // A failed read says nothing about the pods, so a barrier that was clear stays clear.
      if (this.clearSince !== undefined || now() >= this.deadline) return;
      const cause = signal.aborted ? 'no answer' : (error as Error).message;
      const seconds = Math.round(this.deadline - now());
      this.report(`cannot read the Deployment (${cause}); falling back to a timed wait of ${seconds} s`, 'unreadable');
    }
  }

  private observe(reason: string | undefined): void {
    this.clearSince = reason ? undefined : (this.clearSince ?? now());
    const { settleSeconds } = this.context.settings;
    this.report(reason ? `waiting at the barrier: ${reason}` : `the barrier is clear; settling for ${settleSeconds} s`);
  }

  private report(message: string, state = message): void {
    if (state !== this.state) this.context.log(message);
    this.state = state;
  }
}
