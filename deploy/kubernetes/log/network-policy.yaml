apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: holdfast
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: holdfast }
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { holdfast-access: 'true' }
      ports:
        - port: http
