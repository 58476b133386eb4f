import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Stack } from 'aws-cdk-lib';
import { Repository } from 'aws-cdk-lib/aws-ecr';
import { DockerImageAsset } from 'aws-cdk-lib/aws-ecr-assets';
import { Image } from '../../lib/k8s';
import { rendered, warningsOf, webChart } from '../support/constructs';

const DIGEST = `sha256:${'a'.repeat(64)}`;

test('a reference is parsed into its parts', () => {
  expect(Image.parse(`registry.example:5000/team/app:1.2@${DIGEST}`)).toMatchObject({
    registry: 'registry.example:5000',
    repository: 'team/app',
    tag: '1.2',
    digest: DIGEST,
    mutable: false,
  });
});

test('an ECR image takes a tag or a digest, and the text around its tokens is still checked', () => {
  const repository = new Repository(new Stack(), 'Repository');
  expect(Image.fromEcrRepository(repository, '1.2')).toMatchObject({
    tag: '1.2',
    repository: undefined,
    mutable: false,
  });
  expect(Image.fromEcrRepository(repository, DIGEST)).toMatchObject({ digest: DIGEST, tag: undefined });
  expect(Image.fromEcrRepository(repository, 'latest').mutable).toBe(true);
  expect(() => Image.fromEcrRepository(repository, '1.2,')).toThrow(/"," cannot stand in an image name/);
});

test('an asset is not taken for an untagged image', () => {
  const directory = mkdtempSync(join(tmpdir(), 'rollsafe-asset-'));
  writeFileSync(join(directory, 'Dockerfile'), 'FROM scratch\n');
  const asset = new DockerImageAsset(new Stack(), 'Asset', { directory });
  const { chart } = webChart({ image: Image.fromAsset(asset) });
  expect(warningsOf(chart)).toEqual([]);
  expect(rendered(chart, 'Deployment').spec.template.spec.containers[0]).toMatchObject({
    image: asset.imageUri,
    imagePullPolicy: 'IfNotPresent',
  });
});

test.each(['team/app', 'team/app:latest'])('%s warns, and is pulled at every start', (image) => {
  const { chart } = webChart({ image });
  expect(warningsOf(chart)).toEqual([expect.stringContaining('[mutable-tag]')]);
  expect(rendered(chart, 'Deployment').spec.template.spec.containers[0].imagePullPolicy).toBe('Always');
});

test('an image that is missing, as from an unset variable, says so', () => {
  expect(() => webChart({ image: undefined })).toThrow(/chart\/web: container app: the image is undefined/);
});
