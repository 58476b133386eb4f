// Seeded random edits of the objects in edit-space.ts.
import fc from 'fast-check';
import { OTHERS, WORKLOADS, type Subject } from './edit-space';

export interface Pair {
  before: any;
  after: any;
  /** The edits that lead from the subject to `before`, and from there to `after`. */
  story: string;
}

type Edit = [path: string, value: unknown];

/** Sets or removes the value at a path. An edit whose path no longer leads anywhere does nothing. */
function applyEdit(object: any, [path, value]: Edit) {
  const steps = path.split('/');
  const last = steps.pop()!;
  let owner = object;
  for (const [at, step] of steps.entries()) {
    const needsList = /^\d/.test(step) || /^\d/.test(steps[at + 1] ?? last);
    if (owner[step] == null && (value === undefined || needsList)) return;
    owner = owner[step] ??= {};
    if (typeof owner !== 'object') return;
  }
  if (Array.isArray(owner)) owner.splice(Number(last), 1, ...(value === undefined ? [] : [structuredClone(value)]));
  else if (value === undefined) delete owner[last];
  else owner[last] = structuredClone(value);
}

export function edited(object: object, edits: Edit[]) {
  const copy = JSON.parse(JSON.stringify(object));
  for (const edit of edits) applyEdit(copy, edit);
  return JSON.parse(JSON.stringify(copy));
}

export function pathsIn(value: unknown, prefix = ''): string[] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) => [prefix + key, ...pathsIn(item, `${prefix}${key}/`)]);
}

function pairsOf({ apiVersion, kind, body, choices }: Subject): fc.Arbitrary<Pair> {
  const valuesAt = (path: string) => fc.constantFrom(...choices[path]).map((value): Edit => [path, value]);
  const anyPath = fc.constantFrom(...Object.keys(choices));
  const setting = anyPath.chain(valuesAt);
  // Without its node selector a pod would run.
  const removable = pathsIn(body).filter((path) => !/^spec$|nodeSelector|suspend/.test(path));
  const removal = fc.constantFrom(...removable).map((path): Edit => [path, undefined]);
  const edit = fc.oneof({ arbitrary: setting, weight: 6 }, { arbitrary: removal, weight: 1 });
  const fresh = fc.tuple(fc.constant<Edit[]>([]), fc.array(edit, { minLength: 1, maxLength: 2 }));
  const undone = setting.map((first): Edit[][] => [[first], [[first[0], undefined]]]);
  const twice = anyPath.chain((path) => fc.tuple(valuesAt(path), valuesAt(path)).map(([a, b]) => [[a], [b]]));
  const unrelated = fc.tuple(setting, edit).map(([a, b]) => [[a], [b]]);
  return fc.oneof(fresh, fresh, undone, twice, unrelated).map(([first, second]) => {
    const before = edited({ apiVersion, kind, metadata: { name: 'edited' }, ...body }, first);
    const tell = (edits: Edit[]) => edits.map(([path, value]) => `${path}=${JSON.stringify(value)}`).join(', ');
    return { before, after: edited(before, second), story: `${kind} [${tell(first)}] then [${tell(second)}]` };
  });
}

/** An object before and after an edit. Half are workloads. */
export const pairs = fc.oneof(fc.oneof(...WORKLOADS.map(pairsOf)), fc.oneof(...OTHERS.map(pairsOf)));
