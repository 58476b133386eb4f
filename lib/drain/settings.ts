/** The drain's timing. It comes from the pod's environment, so that it cannot disagree with the grace period. */
export interface DrainSettings {
  /** The pod's own Deployment. Without one, the barrier is a timed wait. */
  readonly deployment?: { readonly namespace: string; readonly name: string };
  /** The longest wait for the other old pods to start terminating. */
  readonly barrierSeconds: number;
  /** How long a terminating pod may still be sent new connections. */
  readonly settleSeconds: number;
  /** The time over which sockets are closed. */
  readonly windowSeconds: number;
}

/** Reads the settings. The defaults suit a server outside Kubernetes, which should stop within Docker's 10 s. */
export function readSettings(env: NodeJS.ProcessEnv): DrainSettings {
  return {
    deployment: readDeployment(env),
    barrierSeconds: readSeconds(env, 'ROLLSAFE_DRAIN_BARRIER_SECONDS', 0),
    settleSeconds: readSeconds(env, 'ROLLSAFE_DRAIN_SETTLE_SECONDS', 0),
    windowSeconds: readSeconds(env, 'ROLLSAFE_DRAIN_WINDOW_SECONDS', 3),
  };
}

function readDeployment(env: NodeJS.ProcessEnv): DrainSettings['deployment'] {
  if (!env.ROLLSAFE_DRAIN_DEPLOYMENT) return undefined;
  return { name: readName(env, 'ROLLSAFE_DRAIN_DEPLOYMENT'), namespace: readName(env, 'ROLLSAFE_DRAIN_NAMESPACE') };
}

function readName(env: NodeJS.ProcessEnv, name: string): string {
  const text = env[name] ?? '';
  if (/^[a-z0-9][a-z0-9.-]*$/.test(text)) return text;
  throw new Error(`${name} is ${JSON.stringify(text)}; write a Kubernetes name, such as chat`);
}

function readSeconds(env: NodeJS.ProcessEnv, name: string, fallback: number): number {
  const text = env[name];
  if (!text) return fallback;
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text);
  throw new Error(`${name} is ${JSON.stringify(text)}; write a number of seconds, such as 120`);
}
