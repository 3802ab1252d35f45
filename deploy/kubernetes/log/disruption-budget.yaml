apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: holdfast
spec:
  maxUnavailable: 1
  # While the database is unreachable no instance is ready, and that should not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: holdfast }
