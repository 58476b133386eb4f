import { Stack } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { allowHydroClients, hydroRoles } from '../../../charts/hydro/aws';
import { resourcesOf } from '../../support/constructs';
import { containersOf, OPTIONAL_TIERS, synth, workloads } from './support';

describe('hydroRoles', () => {
  /** Each type's vCPUs and GiB. */
  const SIZES = {
    'm5.xlarge': [4, 16],
    'm5.2xlarge': [8, 32],
    'r5.large': [2, 16],
    'r5.2xlarge': [8, 64],
    'c5.large': [2, 4],
    'c5.2xlarge': [8, 16],
    'g4dn.xlarge': [4, 16],
  };
  const pods = workloads(synth({ nodeRoles: OPTIONAL_TIERS }));

  test.each(Object.entries(hydroRoles({ ebs: 1, gpu: 1, benchmark: 1 })))(
    'the default %s pods leave half a core and a fifth of the memory to the system',
    (tier, { instanceType }) => {
      const onTier = pods.filter(({ spec }) => spec.template.spec.nodeSelector.role === tier);
      // A Deployment runs twice while it rolls.
      const containers = [...onTier, ...onTier.filter(({ kind }) => kind === 'Deployment')].flatMap(containersOf);
      const total = (name: string) =>
        containers.reduce((sum, each) => sum + parseInt(each.resources.requests[name]), 0);
      const [cpus, gibibytes] = SIZES[instanceType.toString()];
      expect(containers).not.toEqual([]);
      expect(total('cpu')).toBeLessThanOrEqual(cpus * 1000 - 500);
      expect(total('memory')).toBeLessThanOrEqual(gibibytes * 1024 * 0.8);
    },
  );

  test('a misspelt tier is refused', () => {
    expect(() => hydroRoles({ functions: 3 } as never)).toThrow('functions is not a tier');
  });
});

describe('allowHydroClients', () => {
  function allow(options = {}) {
    const stack = new Stack();
    const vpc = new ec2.Vpc(stack, 'Vpc');
    const group = (id: string) => new ec2.SecurityGroup(stack, id, { vpc, allowAllOutbound: id === 'Nodes' });
    allowHydroClients({ vpc, connections: group('Nodes').connections }, group('Clients'), options);
    return stack;
  }
  const range = ({ FromPort, ToPort }) => `${FromPort}-${ToPort}`;

  test('clients reach storage, and the nodes may dial each client back', () => {
    const rules = resourcesOf(allow({ clientsPerHost: 2 }), 'AWS::EC2::SecurityGroupIngress').map(
      ({ Properties }) => `${Properties.GroupId['Fn::GetAtt'][0].match(/Nodes|Clients/)} ${range(Properties)}`,
    );
    expect(rules.sort()).toEqual(['Clients 6470-6471', 'Clients 6770-6771', 'Clients 9000-9001', 'Nodes 6200-6203']);
  });

  test('a client that may not dial out can still reach both load balancers', () => {
    const clients = resourcesOf(allow(), 'AWS::EC2::SecurityGroup').find(({ id }) => id.startsWith('Clients'));
    expect(clients.Properties.SecurityGroupEgress.map(range)).toEqual(['5000-5006', '6450-6453']);
  });

  test('so many clients that their ports overlap are refused', () => {
    expect(() => allow({ clientsPerHost: 301 })).toThrow('clientsPerHost is 301; use 1 to 300');
  });
});
