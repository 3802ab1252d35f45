# The log holds only hashes, so the bundles must outlive the pod.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: agent-runs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 10Gi }
