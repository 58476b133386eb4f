/** The plan in one sentence. */
import { blocks } from '../model/verdict';
import type { Plan, PlannedRollout } from './types';
import { count, duration } from './words';

type Facts = Pick<Plan, 'findings' | 'rollouts' | 'nodeRollouts' | 'objects' | 'resources'>;

/** What a reviewer needs first: what stands in the way, what restarts, and what stays up. */
export function summaryOf({ findings, rollouts, nodeRollouts, objects, resources }: Facts): string {
  const blocking = findings.filter(blocks).length;
  const open = findings.filter(({ waived }) => waived === undefined).length - blocking;
  const changed = [
    objects.length > 0 && count(objects.length, 'object'),
    resources.length > 0 && count(resources.length, 'AWS resource'),
  ].filter(Boolean);
  const restarts = rollouts.length + nodeRollouts.length > 0;
  const clauses = [
    blocking > 0 && `${count(blocking, 'problem')} to fix`,
    open > 0 && `${count(open, 'finding')} to review`,
    rollouts.length > 0 && restartClause(rollouts),
    nodeRollouts.length > 0 &&
      `${count(nodeRollouts.length, 'node group')} ${agree(nodeRollouts.length, 'lose')} nodes`,
    !restarts &&
      changed.length > 0 &&
      `${changed.join(' and ')} ${agree(objects.length + resources.length, 'change')}, and no pod restarts`,
  ];
  return clauses.filter(Boolean).join('; ') || 'nothing changes';
}

function restartClause(rollouts: PlannedRollout[]): string {
  const [first] = rollouts;
  const times = rollouts.map(({ seconds }) => seconds);
  // Workloads roll side by side, so the slowest sets the time.
  const time = times.every((seconds) => seconds !== null)
    ? ` in about ${duration(times.reduce((a, b) => Math.max(a, b)))}`
    : '';
  const down = rollouts.filter(({ minAvailable }) => minAvailable === 0).length;
  if (first && rollouts.length === 1) {
    const floor = down
      ? ', with no pod available for a time'
      : first.minAvailable && first.pods
        ? `, with at least ${first.minAvailable} of ${count(first.pods, 'pod')} available`
        : '';
    return `${first.kind} ${first.name} restarts${time}${floor}`;
  }
  const allKnown = rollouts.every(({ minAvailable }) => minAvailable !== null);
  const floor = down
    ? `, ${down} of them with no pod available for a time`
    : allKnown
      ? ', each with pods available throughout'
      : '';
  return `${count(rollouts.length, 'workload')} restart${time}${floor}`;
}

function agree(subjects: number, verb: string): string {
  return subjects === 1 ? `${verb}s` : verb;
}
