apiVersion: batch/v1
kind: Job
metadata:
  name: agent
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      # A token that may read Secrets or exec into pods would reach all that the collector keeps from the agent.
      automountServiceAccountToken: false
      # Otherwise the agent would see the collector's process.
      shareProcessNamespace: false
      enableServiceLinks: false
      # For the agent to stop, and then for the collector to seal and anchor what is still open.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }

      initContainers:
        - name: collector
          image: holdfast
          # This makes it a sidecar: it starts before the agent, and is stopped after it.
          restartPolicy: Always
          args:
            - collect
            - --out=/data/$(JOB_NAME)
            - --run-prefix=$(JOB_NAME)
            - --policy=/etc/holdfast/policy.toml
            - --host=127.0.0.1
            - --port=4318
            - --seal-on-exit
          env:
            - name: JOB_NAME
              valueFrom:
                fieldRef: { fieldPath: "metadata.labels['batch.kubernetes.io/job-name']" }
            - { name: HOLDFAST_TOKEN_FILE, value: /etc/holdfast/recorder.token }
            - { name: HOLDFAST_TRUST, value: /etc/holdfast/trust.txt }
          # The kubelet sends httpGet probes to the pod's address, where nothing listens.
          # There is no liveness probe: a restart by the kubelet would seal the agent's open runs.
          startupProbe:
            exec:
              command:
                - node
                - --eval
                - 'fetch(process.argv[1]).then((reply) => process.exit(reply.ok ? 0 : 1))'
                - http://127.0.0.1:4318/healthz
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            runAsUser: 1000
            runAsGroup: 1000
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: collector, mountPath: /etc/holdfast, readOnly: true }
            - { name: runs, mountPath: /data }

      containers:
        # Give it any volume but the collector's two, and any user but 1000.
        - name: agent
          image: agent
          env:
            - { name: HOLDFAST_COLLECTOR_URL, value: 'http://127.0.0.1:4318' }
            - { name: OTEL_EXPORTER_OTLP_ENDPOINT, value: 'http://127.0.0.1:4318' }
            # Some SDKs default to gRPC, which the collector does not speak.
            - { name: OTEL_EXPORTER_OTLP_PROTOCOL, value: http/protobuf }
          securityContext:
            runAsUser: 2000
            runAsGroup: 2000
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }

      volumes:
        - name: collector
          secret: { secretName: holdfast-collector, defaultMode: 288 } # 0440
        - name: runs
          persistentVolumeClaim: { claimName: agent-runs }
