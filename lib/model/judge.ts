import { waiversOf } from './annotations';
import { stableJson } from './hash';
import { idOf, type KubeObject } from './object';
import type { Change, Finding, Rule } from './rule';
import { RULES } from './rules';

/** A change to judge. */
export interface JudgeInput {
  /** The objects before the change. Synth has none. */
  readonly before?: readonly KubeObject[];
  readonly after: readonly KubeObject[];
  /** Node counts by label, such as `{ 'role=function': 12 }`. They win over what the objects say. */
  readonly nodes?: Readonly<Record<string, number>>;
  /** Destructive findings to accept, each as `RULE:OBJECT`. */
  readonly accept?: readonly string[];
  /** Rules to run beside the built-in ones. */
  readonly rules?: readonly Rule[];
}

/** Runs every rule on the objects that the change touches. */
export function judge(input: JudgeInput): Finding[] {
  const index = (objects: readonly KubeObject[]): Map<string, KubeObject> => new Map(objects.map((o) => [idOf(o), o]));
  const context = { before: index(input.before ?? []), after: index(input.after) };
  const changes: Change[] = [...new Set([...context.after.keys(), ...context.before.keys()])]
    .map((id) => ({ id, before: context.before.get(id), after: context.after.get(id) }))
    .filter(({ before, after }) => stableJson(before) !== stableJson(after));
  return changes.flatMap((change) =>
    [...RULES, ...(input.rules ?? [])].flatMap((rule) =>
      [...rule.check(change, context)].map(({ message, fix = rule.fix }) => ({
        rule: rule.id,
        severity: rule.severity,
        object: change.id,
        message,
        fix,
        waived: change.after && waiversOf(change.after)[rule.id],
      })),
    ),
  );
}

/** Whether the finding stops a synth, a merge or a deploy. */
export function blocks(finding: Finding): boolean {
  return finding.severity === 'blocked' && !finding.accepted && finding.waived === undefined;
}
