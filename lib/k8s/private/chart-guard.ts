/** Hooks on a chart, so that plain cdk8s gets the same checks as a `Release`. */
import { ApiObject, App, YamlOutputType, type Chart } from 'cdk8s';
import type { IConstruct } from 'constructs';
import { Annotation, GATE_INJECTION_LABEL } from '../../model/annotations';
import type { KubeObject } from '../../model/object';
import { finishWith } from './finish';
import { describe, renderChart } from './render';
import { apiObjectsIn, namespaceOfConstruct, topChartOf } from './tree';

const guarded = new WeakSet<Chart>();
const gatedNamespaces = new WeakMap<Chart, Set<string>>();

/** Makes the chart around a construct refuse, and warn, whenever cdk8s renders it. */
export function guardChart(construct: IConstruct): void {
  const chart = topChartOf(construct);
  if (guarded.has(chart)) return;
  guarded.add(chart);

  const warned = new Set<string>();
  const check = (): void => {
    for (const warning of renderChart(chart).warnings.map(describe)) {
      if (!warned.has(warning)) console.warn(`warning: ${warning}`);
      warned.add(warning);
    }
  };
  // Not a validation: cdk8s runs every chart's validations for each chart that it renders, which is quadratic.
  const toJson = chart.toJson.bind(chart);
  chart.toJson = (): unknown[] => {
    check();
    return toJson();
  };
  // This one layout never calls the chart's `toJson`.
  const app = App.of(chart);
  if (app.yamlOutputType === YamlOutputType.FOLDER_PER_CHART_FILE_PER_RESOURCE) {
    const synth = app.synth.bind(app);
    app.synth = (): void => {
      check();
      synth();
    };
  }
}

/** Gives a Service's namespace the label that makes the load balancer controller add readiness gates. */
export function requireGateInjection(service: IConstruct): void {
  const chart = topChartOf(service);
  if (!gatedNamespaces.has(chart)) {
    const names = new Set<string>();
    gatedNamespaces.set(chart, names);
    // Late, because the chart may declare the Namespace itself after this Service.
    chart.node.addValidation({
      validate: () => {
        labelNamespaces(chart, names);
        return [];
      },
    });
  }
  gatedNamespaces.get(chart)?.add(namespaceOfConstruct(service));
}

function labelNamespaces(chart: Chart, names: Set<string>): void {
  for (const name of names) chart.node.tryRemoveChild(`rollsafe-namespace-${name}`);
  const namespaces = apiObjectsIn(chart).filter(({ apiVersion, kind }) => apiVersion === 'v1' && kind === 'Namespace');
  for (const name of names) {
    const own = namespaces.find((namespace) => namespace.name === name);
    if (own) own.metadata.addLabel(GATE_INJECTION_LABEL, 'enabled');
    else addSharedNamespace(chart, name);
  }
}

function addSharedNamespace(chart: Chart, name: string): void {
  const namespace = new ApiObject(chart, `rollsafe-namespace-${name}`, {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name },
  });
  // Others share it, so it takes none of the chart's own labels.
  finishWith<KubeObject>(namespace, (object) => {
    object.metadata = {
      name,
      labels: { [GATE_INJECTION_LABEL]: 'enabled' },
      annotations: { [Annotation.SHARED]: 'true' },
    };
  });
}
