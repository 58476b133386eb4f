/** The names, ports and sizes that Hydro's code, the helpers in pod/ or upstream's manifests fix. */
import type { HydroProgram } from './props';

/** `count` ports from `first` up. A program's thread listens on the first port plus its own number. */
export function portRange(first: number, count: number): number[] {
  return Array.from({ length: count }, (_, index) => first + index);
}

export const EXECUTORS_PER_NODE = 3;
export const ROUTING_THREADS = 4;
export const BENCHMARK_THREADS = 4;
export const MAX_STORAGE_THREADS = 4;

/** The ports of `function-service`, from {@link Port.SCHEDULER} up. */
export const SCHEDULER_PORT_NAMES = [
  'connect',
  'func-create',
  'func-call',
  'list',
  'dag-create',
  'dag-call',
  'dag-delete',
];

export const Port = {
  BENCHMARK: 3000,
  DEPART: 4050,
  SCHEDULER: 5000,
  EXECUTOR_STATUS: 5007,
  SCHEDULER_STATUS: 5008,
  CONTINUATION: 5011,
  KEEPER: 5012,
  SCHEDULER_HEALTH: 5013,
  STORAGE: 6200,
  RING: 6350,
  ROUTER_HEALTH: 6390,
  RING_CHANGE: 6400,
  KEY_LOOKUP: 6450,
  CLIENT_STORAGE_REPLY: 6470,
  MONITOR_MEMBERSHIP: 6600,
  MONITOR_STARTED: 6750,
  CLIENT_ROUTER_REPLY: 6770,
  MANAGEMENT_HEALTH: 7010,
  STORAGE_STARTED: 7100,
  CACHE: 7150,
  CLIENT_RESULT: 9000,
} as const;

/** The Services. A name that ends in `-pods` resolves to the pods' own addresses. */
export const ServiceName = {
  FUNCTION: 'function-service',
  ROUTING: 'routing-service',
  MANAGEMENT: 'management',
  MONITORING: 'monitoring',
  KEEPER: 'keeper',
  SCHEDULER: 'scheduler',
  SEED: 'routing-seed',
  pods: (program: HydroProgram): string => `${program}-pods`,
} as const;

/** What a program runs, and what each of its containers asks for. */
interface ProgramDefaults {
  readonly image: string;
  readonly milliCpu: number;
  readonly mebibytes: number;
  /** Whether the memory request is also a limit. Storage has none: being killed for memory would lose its data. */
  readonly limited?: boolean;
}

export const PROGRAMS: Readonly<Record<HydroProgram, ProgramDefaults>> = {
  management: { image: 'hydroproject/management', milliCpu: 200, mebibytes: 256 },
  monitoring: { image: 'hydroproject/anna', milliCpu: 1000, mebibytes: 256 },
  routing: { image: 'hydroproject/anna', milliCpu: 1000, mebibytes: 1024 },
  memory: { image: 'hydroproject/anna', milliCpu: 4000, mebibytes: 8192 },
  ebs: { image: 'hydroproject/anna', milliCpu: 1000, mebibytes: 2048 },
  scheduler: { image: 'hydroproject/cloudburst', milliCpu: 1000, mebibytes: 1024 },
  function: { image: 'hydroproject/cloudburst', milliCpu: 2000, mebibytes: 2048, limited: true },
  gpu: { image: 'hydroproject/cloudburst-gpu', milliCpu: 2000, mebibytes: 6144, limited: true },
  cache: { image: 'hydroproject/anna-cache', milliCpu: 1000, mebibytes: 6144, limited: true },
  benchmark: { image: 'hydroproject/cloudburst', milliCpu: 1000, mebibytes: 1024 },
};
