# Updates the schema. Run it with a new image before the instances get that image.
apiVersion: batch/v1
kind: Job
metadata:
  name: holdfast-migrate
spec:
  template:
    spec:
      containers:
        - name: holdfast
          image: holdfast
          args: [migrate, --runtime-role, holdfast_serve]
