import { Annotations, App } from 'aws-cdk-lib';
import { HydroStack } from '../../bin/hydro-stack';
import { context } from '../../cdk.json';

/** The example, as `cdk.json` runs it, without the warnings that its untagged images would print. */
export function exampleStack() {
  const app = new App({ context });
  const stack = new HydroStack(app, 'Hydro');
  for (const rule of ['mutable-tag', 'no-pod-left']) Annotations.of(stack).acknowledgeWarning(`rollsafe:${rule}`);
  return { app, stack };
}
