import { Size } from 'cdk8s';
import * as kplus from 'cdk8s-plus-27';
import type { IConstruct } from 'constructs';
import { Image } from './image';

/**
 * A container: cdk8s-plus's, with a checked image.
 *
 * Unlike there, it requests 100m CPU and 128 MiB and has no limits, pulls only what the node lacks unless the tag is
 * mutable, gets no startup probe that it did not ask for, and its probes default to its first port.
 */
export interface ContainerProps extends Omit<kplus.ContainerProps, 'image' | 'port'> {
  /** The image, as a reference or an {@link Image}. */
  readonly image: string | Image;
  /**
   * Devices that the container needs, such as `{ 'nvidia.com/gpu': 1 }`.
   *
   * @default - none
   */
  readonly devices?: Readonly<Record<string, number>>;
}

const devices = new WeakMap<kplus.Container, ContainerProps['devices']>();

/**
 * Adds a container to a pod through cdk8s-plus's `add`, with rollsafe's defaults.
 *
 * @internal
 */
export function addContainerTo(
  pod: IConstruct,
  props: ContainerProps,
  add: (props: kplus.ContainerProps) => kplus.Container,
): kplus.Container {
  const { portNumber, ports = [], ...rest } = props;
  const place = `${pod.node.path}: container ${props.name ?? 'main'}`;
  const image = props.image instanceof Image ? props.image : Image.parse(props.image, place);
  const container = add({
    ...rest,
    image: image.reference,
    imagePullPolicy: props.imagePullPolicy ?? kplus.ImagePullPolicy[image.mutable ? 'ALWAYS' : 'IF_NOT_PRESENT'],
    resources: props.resources ?? { cpu: { request: kplus.Cpu.millis(100) }, memory: { request: Size.mebibytes(128) } },
    ports:
      portNumber === undefined || ports.some((port) => port.number === portNumber)
        ? ports
        : [{ number: portNumber }, ...ports],
    volumeMounts: [...(props.volumeMounts ?? [])],
    envVariables: { ...props.envVariables },
  });
  // Probes default to `portNumber`. Given to the constructor, it would also add a three-attempt startup probe.
  Object.assign(container, { portNumber: portNumber ?? ports[0]?.number });
  devices.set(container, props.devices);
  return container;
}

/**
 * The devices that a container asked for.
 *
 * @internal
 */
export function devicesOf(container: kplus.Container): ContainerProps['devices'] {
  return devices.get(container);
}
