/** The fields in which two normalized values differ, as rules read them. */
import { typeAt, type ApiType } from '../kube/api/schema';
import { isRecord } from '../kube/object';
import { mismatches, pathText, type KeysAt, type Mismatch } from './differ';
import { mergeKeysOf } from './merge-keys';

/** A field that differs. A list item is named by its merge keys: `containers[app].image`. */
export interface Difference {
  readonly path: string;
  readonly before: unknown;
  readonly after: unknown;
}

/** The innermost fields that differ. A list counts as one field if its items have no keys, or change their order. */
export function differences(before: unknown, after: unknown, type: ApiType | undefined, root: string): Difference[] {
  const keysAt: KeysAt = (names) => mergeKeysOf(type && typeAt(type, names));
  /** A map that one side lacks differs in each of its fields. A list's item is named whole. */
  const innermost = (found: Mismatch): Mismatch[] => {
    const [was, is] = [found.before.meant ?? {}, found.after.meant ?? {}];
    const isMap = isRecord(was) && isRecord(is) && typeof found.path.at(-1) === 'string';
    const inner = isMap ? mismatches({ meant: was }, { meant: is }, keysAt, found.path) : [];
    return inner.length > 0 ? inner.flatMap(innermost) : [found];
  };
  return mismatches({ meant: before }, { meant: after }, keysAt)
    .flatMap(innermost)
    .map((found) => ({
      path: pathText(root ? [root, ...found.path] : found.path),
      before: found.before.meant,
      after: found.after.meant,
    }));
}
