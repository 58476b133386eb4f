/** An object by its meaning: two manifests that the API server would store alike become equal. */
import { inNewestVersion, CANONICAL_FORMS } from '../kube/api/canonical-forms';
import { DEFAULTS, EMPTY_STRING_COUNTS, type DerivedDefault } from '../kube/api/defaults';
import { ANY, fieldsOf, typeOf, type ApiType, type StructType } from '../kube/api/schema';
import { isRecord, namespaceOf, type KubeObject } from '../kube/object';
import { canonicalQuantity, storedQuantity } from '../kube/quantity';
import { sameValue, setField } from '../util/values';

type SpellQuantity = (value: unknown) => unknown;

/** Their controllers compare templates as text, so `1Gi` in place of `1073741824` restarts the pods. */
const COMPARED_AS_TEXT = new Set(['DaemonSetSpec', 'StatefulSetSpec']);
/** Of these, the API server stores a key with no value as an empty one, which pods can read. */
const HOLD_FILES = new Set(['ConfigMap', 'Secret']);

/**
 * A copy of the object without what the server sets, without fields at their defaults, and with one spelling for each
 * value. Parts of the wrong shape and deploy-time tokens stay as they are.
 */
export function normalize(object: KubeObject): KubeObject {
  const { status: _, ...fields } = inNewestVersion(object);
  const normal = normalizeStruct(fields, typeOf(fields), canonicalQuantity) as KubeObject;
  normal.metadata ??= { name: '' };
  if (isRecord(normal.metadata) && (namespaceOf(normal) ?? 'default') === 'default') delete normal.metadata.namespace;
  return normal;
}

function normalizeValue(value: unknown, type: ApiType, spell: SpellQuantity): unknown {
  if (Array.isArray(value))
    return value.map((item) => normalizeValue(item, type.form === 'list' ? type.item : ANY, spell));
  if (isRecord(value)) {
    if (type.form === 'struct') return normalizeStruct(value, type, spell);
    return normalizeMap(value, type.form === 'map' ? type.item : ANY, spell);
  }
  if (type.form !== 'scalar') return value;
  if (type.name === 'quantity') return spell(value);
  return type.name === 'bytes' && typeof value === 'string' ? value.replace(/[\r\n]/g, '') : value;
}

function normalizeMap(map: Record<string, unknown>, item: ApiType, spell: SpellQuantity): Record<string, unknown> {
  const normal = {};
  for (const key of Object.keys(map))
    if (map[key] != null) setField(normal, key, normalizeValue(map[key], item, spell));
  return normal;
}

function normalizeStruct(
  struct: Record<string, unknown>,
  type: StructType,
  spell: SpellQuantity,
): Record<string, unknown> {
  const fields = fieldsOf(type);
  const defaults = DEFAULTS[type.name];
  const normal: Record<string, unknown> = {};
  for (const key of Object.keys(struct)) {
    if (struct[key] == null) continue;
    const fieldType = fields.get(key) ?? ANY;
    const asText = key === 'template' && COMPARED_AS_TEXT.has(type.name);
    const given = HOLD_FILES.has(type.name) && fieldType.form === 'map' ? withEmptyValues(struct[key]) : struct[key];
    const value = normalizeValue(given, fieldType, asText ? storedQuantity : spell);
    if (isEmpty(value, fieldType) && !EMPTY_STRING_COUNTS.has(`${type.name}.${key}`)) continue;
    if (defaults && fieldType !== ANY && sameValue(value, defaultOf(defaults[key], struct))) continue;
    setField(normal, key, value);
  }
  CANONICAL_FORMS[type.name]?.(normal);
  return normal;
}

function withEmptyValues(map: unknown): unknown {
  return isRecord(map) ? Object.fromEntries(Object.entries(map).map(([key, value]) => [key, value ?? ''])) : map;
}

function defaultOf(entry: unknown, owner: Record<string, unknown>): unknown {
  if (typeof entry !== 'function') return entry;
  const given = Object.entries(owner).filter(([, value]) => value != null && value !== '' && !sameValue(value, []));
  return (entry as DerivedDefault)(Object.fromEntries(given));
}

function isEmpty(value: unknown, type: ApiType): boolean {
  if (type.form === 'list') return Array.isArray(value) && value.length === 0;
  if (type.form === 'scalar') return value === '' && (type.name === 'string' || type.name === 'bytes');
  return (type.form === 'map' || !type.emptyCounts) && isRecord(value) && Object.keys(value).length === 0;
}
