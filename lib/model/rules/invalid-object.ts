/** Rules on objects that the API rejects whatever came before them. */
import { isKind } from '../object';
import { shown, type BuiltInRule } from './built-in';

export const invalidObject: BuiltInRule = {
  id: 'invalid-object',
  severity: 'blocked',
  fix: 'correct the field',
  *check({ id, after }, { shapes }) {
    if (!after) return;
    for (const { path, value, expected } of shapes.after.get(id)?.wrong ?? []) {
      const found = isKind(after, 'Secret') ? '' : `is ${shown(value)} and `;
      const quotable = expected === 'a string' && typeof value !== 'object';
      yield { message: `${path} ${found}must be ${expected}`, fix: quotable ? 'put the value in quotes' : undefined };
    }
  },
};
