apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [stateful-set.yaml, services.yaml, disruption-budget.yaml, network-policy.yaml]
components: [../site]

configMapGenerator:
  - name: holdfast-witnesses
    # With witnesses, put their trust file in this folder, and uncomment these:
    # files: [witnesses.txt]
    # literals: [path=/etc/holdfast/witnesses/witnesses.txt]
