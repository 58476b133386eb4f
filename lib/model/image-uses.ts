/** Every place in an object where an image can stand. */
import { isBuiltIn, isRecord, podTemplateOf, valueAt, type KubeObject } from './object';

/** An image, and where it stands. */
export interface ImageUse {
  /** Such as `container app` or `volume models`. */
  readonly place: string;
  /** Empty where a container of a built-in kind has none. */
  readonly image: string;
}

const CONTAINER_LISTS = new Map([
  ['containers', 'container'],
  ['initContainers', 'init container'],
  ['ephemeralContainers', 'ephemeral container'],
]);

/** The images of an object's containers and image volumes, custom kinds included. It takes any shape. */
export function imagesIn(object: KubeObject | undefined): ImageUse[] {
  if (!object) return [];
  if (isBuiltIn(object)) return imagesOfPod(podTemplateOf(object)?.spec ?? {}, true);
  // An operator may fill in a container's image, and a workflow engine may template it.
  return imagesAnywhere(object.spec).filter(({ image }) => image !== '' && !/\{\{|\$[({](?!Token\[)|\*/.test(image));
}

function imagesOfPod(pod: Record<string, unknown>, required: boolean): ImageUse[] {
  const uses: ImageUse[] = [];
  const add = (noun: string, owner: unknown, image: unknown): void => {
    const place = `${noun} ${String(valueAt(owner, 'name'))}`;
    if (typeof image === 'string' || required) uses.push({ place, image: typeof image === 'string' ? image : '' });
  };
  const listAt = (field: string): unknown[] => (Array.isArray(pod[field]) ? pod[field] : []);
  for (const [field, noun] of CONTAINER_LISTS) {
    for (const container of listAt(field)) add(noun, container, valueAt(container, 'image'));
  }
  for (const volume of listAt('volumes')) {
    if (isRecord(valueAt(volume, 'image'))) add('volume', volume, valueAt(volume, 'image', 'reference'));
  }
  return uses;
}

/** Custom kinds embed pod specs at places of their own. */
function imagesAnywhere(value: unknown): ImageUse[] {
  if (Array.isArray(value)) return value.flatMap(imagesAnywhere);
  if (!isRecord(value)) return [];
  return [...imagesOfPod(value, false), ...Object.values(value).flatMap(imagesAnywhere)];
}
