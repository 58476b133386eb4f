/** `rollsafe/charts/hydro`: Cloudburst and Anna. What needs the CDK is in `rollsafe/charts/hydro/aws`. */
export { Hydro } from './hydro';
export type {
  HydroClientOptions,
  HydroFunctionOptions,
  HydroNodeRoles,
  HydroProgram,
  HydroProps,
  HydroStorageOptions,
} from './props';
