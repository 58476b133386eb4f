/** What Community Edition allows. It enforces these at run time, in ways that show only later or not at all. */
import type { IConstruct } from 'constructs';
import { SynthError } from '../../lib/k8s';
import type { FunctionOptions } from './function';

const MAX_FUNCTIONS = 15;
const MAX_REPLICAS = 5;
const PRIVATE_ECR = /^[^/]+\.dkr[.-]ecr[.-]/;

/**
 * Refuses a function that Community Edition would not run as declared.
 *
 * @param position how many functions there are with this one and the canary
 */
export function checkLimits(chart: IConstruct, name: string, options: FunctionOptions, position: number): void {
  const refuse = (message: string): never => {
    throw new SynthError(chart, `function ${name} ${message}`);
  };
  if (position > MAX_FUNCTIONS) {
    refuse(
      `is number ${position}, counting the canary, and over ${MAX_FUNCTIONS} Community Edition's new gateways ` +
        `answer 405 to every call; declare at most ${MAX_FUNCTIONS - 1} functions`,
    );
  }
  const counts = {
    replicas: options.replicas,
    'autoscaling.minReplicas': options.autoscaling?.minReplicas,
    'autoscaling.maxReplicas': options.autoscaling?.maxReplicas,
  };
  for (const [prop, count] of Object.entries(counts)) {
    if (count !== undefined && (count < 1 || count > MAX_REPLICAS)) {
      refuse(`has ${prop} ${count}, which Community Edition would overwrite; use 1 to ${MAX_REPLICAS}`);
    }
  }
  if (PRIVATE_ECR.test(String(options.image))) {
    refuse(
      `has the image ${String(options.image)} in a private ECR registry, and Community Edition's licence allows ` +
        'public images only; push it to a public registry, such as public.ecr.aws',
    );
  }
}
