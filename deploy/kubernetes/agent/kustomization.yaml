# An agent's Job with the collector beside it. Needs Kubernetes 1.29 or later. See docs/guides/deploying-the-collector.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: agents
resources: [job.yaml, volume-claim.yaml]

images:
  - name: holdfast
    newName: registry.example.com/holdfast
    newTag: 0.1.0
  - name: agent
    newName: registry.example.com/agent
    newTag: 1.0.0
