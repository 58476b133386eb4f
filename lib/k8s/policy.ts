import type { IConstruct } from 'constructs';
import type { Rule } from '../model/rule';

/** @internal */
export function policyRulesOver(_construct: IConstruct): Rule[] {
  return [];
}
