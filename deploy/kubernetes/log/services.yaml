# For the TLS proxy. It also answers /admin and /metrics, so do not publish it as it is.
apiVersion: v1
kind: Service
metadata:
  name: holdfast
spec:
  selector: { app.kubernetes.io/name: holdfast }
  ports:
    - { name: http, port: 6962, targetPort: http }
---
# For Prometheus, which must also see an instance that is not ready.
apiVersion: v1
kind: Service
metadata:
  name: holdfast-instances
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: holdfast }
  ports:
    - { name: http, port: 6962, targetPort: http }
