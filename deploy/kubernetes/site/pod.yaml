# A patch for every pod: the "restricted" security standard, the settings, and the database connection.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # The Service would otherwise set HOLDFAST_PORT to tcp://…
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: holdfast
          envFrom:
            - configMapRef: { name: holdfast-settings }
          env:
            - name: DATABASE_PASSWORD_FILE
              value: /etc/holdfast/database/password
          resources:
            requests: { cpu: 500m, memory: 384Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: database, mountPath: /etc/holdfast/database, readOnly: true }
