import type { IConstruct } from 'constructs';
import { Image, SynthError } from '../../lib/k8s';

/** The images of the system's own parts. */
export interface OpenFaasImages {
  /** @default 'ghcr.io/openfaas/gateway:0.27.13' */
  readonly gateway?: string | Image;
  /**
   * A tag below 0.12.18 is refused.
   *
   * @default 'ghcr.io/openfaas/faas-netes:0.18.17'
   */
  readonly faasNetes?: string | Image;
  /** @default 'ghcr.io/openfaas/queue-worker:0.14.2' */
  readonly queueWorker?: string | Image;
  /**
   * NATS Streaming. Community Edition cannot use JetStream.
   *
   * @default 'nats-streaming:0.25.6'
   */
  readonly nats?: string | Image;
  /** @default 'prom/prometheus:v3.11.3' */
  readonly prometheus?: string | Image;
  /**
   * An image with busybox's `sh`, `timeout`, `wget` and `httpd`, for the canary and the init containers.
   *
   * @default 'public.ecr.aws/docker/library/busybox:1.37.0'
   */
  readonly busybox?: string | Image;
}

/** Every image, parsed. */
export type Images = Readonly<Record<keyof OpenFaasImages, Image>>;

const DEFAULTS: Record<keyof OpenFaasImages, string> = {
  gateway: 'ghcr.io/openfaas/gateway:0.27.13',
  faasNetes: 'ghcr.io/openfaas/faas-netes:0.18.17',
  queueWorker: 'ghcr.io/openfaas/queue-worker:0.14.2',
  nats: 'nats-streaming:0.25.6',
  prometheus: 'prom/prometheus:v3.11.3',
  busybox: 'public.ecr.aws/docker/library/busybox:1.37.0',
};

/** The first faas-netes that starts each of its informers and waits for it. */
const FIRST_SOUND_FAAS_NETES = '0.12.18';

/** Fills in the defaults, and refuses a faas-netes that is known to serve from an empty cache. */
export function resolveImages(chart: IConstruct, given: OpenFaasImages = {}): Images {
  const entries = Object.entries(DEFAULTS).map(([part, fallback]) => {
    const image = given[part as keyof OpenFaasImages] ?? fallback;
    return [part, image instanceof Image ? image : Image.parse(image, `${chart.node.path}: images.${part}`)];
  });
  const images = Object.fromEntries(entries) as Images;
  if (isOlder(images.faasNetes, FIRST_SOUND_FAAS_NETES)) {
    throw new SynthError(
      chart,
      `images.faasNetes has the tag ${images.faasNetes.tag}, which can start with an empty endpoints cache and then ` +
        `answer 404 for every function until it is killed; use ${FIRST_SOUND_FAAS_NETES} or later`,
    );
  }
  return images;
}

/** Whether the tag names a version below `version`. A tag that names no version is not older. */
export function isOlder(image: Image, version: string): boolean {
  const tagged = /^v?(\d+\.\d+\.\d+)/.exec(image.tag ?? '')?.[1];
  return tagged !== undefined && tagged.localeCompare(version, 'en', { numeric: true }) < 0;
}
