import { App } from 'aws-cdk-lib';
import { SynthError } from '../lib';
import { HydroStack } from './hydro-stack';

try {
  const app = new App();
  new HydroStack(app, 'Hydro');
  app.synth();
} catch (error) {
  if (!(error instanceof SynthError)) throw error;
  console.error(`refused: ${error.message}`);
  process.exit(1);
}
