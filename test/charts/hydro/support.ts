import { App } from 'cdk8s';
import { Hydro, type HydroProps } from '../../../charts/hydro';
import { NodeRole } from '../../../lib/k8s';

export const role = (name: string, minSize = 2, maxSize = minSize) =>
  NodeRole.fromAttributes({ name, minSize, maxSize });

export const PROGRAMS = 'management monitoring routing memory ebs scheduler function gpu cache benchmark'.split(' ');
export const OPTIONAL_TIERS = { ebs: role('ebs'), gpu: role('gpu'), benchmark: role('benchmark') };

/** A Hydro with tagged images. `nodeRoles` and `images` are merged into the defaults. */
export function newHydro({ nodeRoles, images, ...rest }: Omit<Partial<HydroProps>, 'nodeRoles'> & { nodeRoles? } = {}) {
  return new Hydro(new App(), 'hydro', {
    nodeRoles: {
      ...{ general: role('general'), routing: role('routing'), memory: role('memory') },
      ...{ scheduler: role('scheduler', 1), function: role('function', 3), ...nodeRoles },
    },
    images: { ...Object.fromEntries(PROGRAMS.map((program) => [program, `team/${program}:1`])), ...images },
    ...rest,
  });
}

/** Its objects, without printing the warnings. */
export function synth(props?: Parameters<typeof newHydro>[0]): any[] {
  const warn = jest.spyOn(console, 'warn').mockImplementation(() => undefined);
  try {
    return newHydro(props).toJson();
  } finally {
    warn.mockRestore();
  }
}

export const named = (objects: any[], kind: string, name: string) =>
  objects.find((object) => object.kind === kind && object.metadata.name === name);

export const workloads = (objects: any[]) => objects.filter(({ spec }) => spec?.template);

export const containersOf = (workload: any): any[] => workload.spec.template.spec.containers;

export const envOf = (container: any) => Object.fromEntries(container.env.map(({ name, value }) => [name, value]));
