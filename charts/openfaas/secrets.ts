import * as kplus from 'cdk8s-plus-27';
import type { Construct } from 'constructs';
import { SecretsManagerSecret, SynthError, type FileSource, type SecretKeySource } from '../../lib/k8s';

/** Where one secret value is kept. The value itself reaches no template, plan or log. */
export class FaasSecret {
  /**
   * A value that each deploy reads from Secrets Manager. When it has changed, the pods that read it roll.
   *
   * @param secret a name, an ARN or a `secretsmanager.ISecret`
   * @param jsonField the field to take, when the secret is a JSON object
   */
  public static fromSecretsManager(secret: SecretKeySource['secret'], jsonField?: string): FaasSecret {
    return new FaasSecret({ secret, jsonField });
  }

  /** One key of a Kubernetes Secret that exists in the namespace of the pods that read it. */
  public static fromSecretName(name: string, key: string): FaasSecret {
    if (!name || !isFileName(key)) {
      const given = `the Secret is ${JSON.stringify(name)} and the key ${JSON.stringify(key)}`;
      throw new SynthError('FaasSecret.fromSecretName', `${given}; give a Secret's name and one of its keys`);
    }
    return new FaasSecret({ name, key });
  }

  private constructor(
    /** @internal */
    public readonly source: SecretKeySource | { readonly name: string; readonly key: string },
  ) {}
}

/** The source of each file. Values from Secrets Manager go into one new Secret with this metadata. */
export function secretFiles(
  scope: Construct,
  metadata: { name: string; namespace: string },
  secrets: Readonly<Record<string, FaasSecret>>,
): Record<string, FileSource> {
  const files: Record<string, FileSource> = {};
  const keys: Record<string, SecretKeySource> = {};
  for (const [file, secret] of Object.entries(secrets)) {
    const source = checked(scope, file, secret).source;
    if ('secret' in source) keys[file] = source;
    else files[file] = { secret: kplus.Secret.fromSecretName(scope, `Secret-${file}`, source.name), key: source.key };
  }
  if (Object.keys(keys).length > 0) {
    const secret = new SecretsManagerSecret(scope, 'Secret', { metadata, keys });
    for (const key of Object.keys(keys)) files[key] = { secret, key };
  }
  return files;
}

function checked(scope: Construct, file: string, secret: FaasSecret): FaasSecret {
  if (!isFileName(file)) {
    throw new SynthError(scope, `the secret ${JSON.stringify(file)} is no file name; use letters, digits, "-_."`);
  }
  // The value stays out of the message: it may be the secret itself.
  if (!(secret instanceof FaasSecret)) {
    throw new SynthError(
      scope,
      `the secret ${file} is not a FaasSecret; use FaasSecret.fromSecretsManager or FaasSecret.fromSecretName`,
    );
  }
  return secret;
}

function isFileName(name: string): boolean {
  return typeof name === 'string' && /^(?!\.$|\.\.)[\w.-]{1,253}$/.test(name);
}
