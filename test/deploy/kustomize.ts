import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { PROJECT } from '../support/shell.js';

/** What `kustomize build` makes of a folder, and its one workload. */
export function build(name, folder = join(PROJECT, 'deploy/kubernetes')) {
  const text = execFileSync('kustomize', ['build', join(folder, name)], { encoding: 'utf8' });
  const objects = parseAllDocuments(text).map((document) => document.toJS());
  const workload = objects.find(({ kind }) => kind === 'Job' || kind === 'StatefulSet');
  const pod = workload.spec.template.spec;
  const configMap = (wanted) => objects.find(({ metadata }) => metadata.name === wanted.name).data ?? {};
  return { objects, workload, pod, container: pod.containers[0], configMap };
}
