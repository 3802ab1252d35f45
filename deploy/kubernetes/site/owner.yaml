# A patch for the jobs, which alone get the owner's password.
apiVersion: batch/v1
kind: Job
metadata:
  name: any
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: holdfast
          env:
            - name: DATABASE_URL
              value: postgres://holdfast_owner@$(DATABASE_ADDRESS)/holdfast?sslmode=verify-full&sslrootcert=/etc/holdfast/database/ca.pem
      volumes:
        - name: database
          secret: { secretName: holdfast-owner, defaultMode: 288 } # 0440
