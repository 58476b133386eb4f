/** The one walk that finds where two values differ. Rules and the plan each word its result in their own way. */
import { isRecord } from '../kube/object';
import { keysOfBoth, mapOf, own } from '../util/maps';
import { sameValue } from '../util/values';

/** A value by meaning, which decides whether it differs, and as written, which is what a reader knows. */
export interface Side {
  readonly meant: unknown;
  readonly written?: unknown;
}

/** The way to a value: names of fields, and the key or index of each list's item. */
export type Path = readonly (string | { readonly item: string | number })[];

/** Gives the fields that identify the items of a list. `names` are field names from the root, without items. */
export type KeysAt = (names: string[]) => readonly string[] | undefined;

/** A value that differs, or that one side lacks. */
export interface Mismatch {
  readonly path: Path;
  readonly before: Side;
  readonly after: Side;
  /** For a list whose items have changed places: the keys that both sides have, in each one's order. */
  readonly order?: { readonly from: string[]; readonly to: string[] };
}

/** The side that lacks a value. */
export const ABSENT: Side = { meant: undefined };

/** Walks the maps that both sides have, and the lists whose items have keys. Any other list is one value. */
export function mismatches(before: Side, after: Side, keysAt: KeysAt, path: Path = []): Mismatch[] {
  if (sameValue(before.meant, after.meant)) return [];
  const [old, next] = [shown(before), shown(after)];
  if (isRecord(old ?? {}) && isRecord(next ?? {}) && (path.length === 0 || (old && next))) {
    return keysOfBoth(mapOf(before.meant), mapOf(after.meant)).flatMap((key) =>
      mismatches(field(before, key), field(after, key), keysAt, [...path, key]),
    );
  }
  const keys = Array.isArray(old ?? []) && Array.isArray(next ?? []) ? keysAt(namesIn(path)) : undefined;
  const [was, is] = keys ? [byKey(itemsOf(before), keys), byKey(itemsOf(after), keys)] : [];
  if (!was || !is) return [{ path, before, after }];
  const inItems = [...new Set([...is.keys(), ...was.keys()])].flatMap((item) =>
    mismatches(was.get(item) ?? ABSENT, is.get(item) ?? ABSENT, keysAt, [...path, { item }]),
  );
  const order = {
    from: [...was.keys()].filter((key) => is.has(key)),
    to: [...is.keys()].filter((key) => was.has(key)),
  };
  return sameValue(order.from, order.to) ? inItems : [...inItems, { path, before, after, order }];
}

/** The names of a path's fields. */
export function namesIn(path: Path): string[] {
  return path.filter((step) => typeof step === 'string');
}

/** Such as `containers[app].image`. A name that `needsQuotes` is written as `["name"]`. */
export function pathText(path: Path, needsQuotes?: (name: string) => boolean): string {
  const texts = path.map((step, index) => {
    if (typeof step !== 'string') return `[${step.item}]`;
    return needsQuotes?.(step) ? `[${JSON.stringify(step)}]` : `${index > 0 ? '.' : ''}${step}`;
  });
  return texts.join('');
}

/** A default that was spelled out, or a quantity, reads best as the author wrote it. */
export function shown({ meant, written }: Side): unknown {
  if (meant === undefined) return written ?? undefined;
  return typeof meant === 'object' || typeof written === 'object' ? meant : (written ?? meant);
}

/** The items of a list. */
export function itemsOf({ meant, written }: Side): Side[] {
  if (!Array.isArray(meant)) return [];
  const parallel = Array.isArray(written) && written.length === meant.length ? (written as unknown[]) : [];
  return meant.map((item: unknown, index) => {
    // A list whose order means nothing may have been sorted, and then its written items stand elsewhere.
    const twin = parallel[index];
    const [key] = Object.keys(mapOf(item));
    const same = key === undefined ? twin === item : sameValue(identity(item), identity(twin, item));
    return { meant: item, written: same ? twin : undefined };
  });
}

function identity(value: unknown, like: unknown = value): unknown[] {
  const keys = 'name' in mapOf(like) ? ['name'] : Object.keys(mapOf(like));
  return keys.map((key) => own(value, key));
}

/** Items by key, or `undefined` if the keys do not tell them apart. */
function byKey(items: Side[], keys: readonly string[]): Map<string, Side> | undefined {
  const keyOf = ({ meant }: Side): string => keys.flatMap((key) => (own(meant, key) as string) ?? []).join('/');
  const keyed = new Map(items.map((item) => [keyOf(item), item]));
  return keyed.size === items.length && !keyed.has('') ? keyed : undefined;
}

function field({ meant, written }: Side, key: string): Side {
  return { meant: own(meant, key), written: own(written, key) };
}
