# Three pods that no node will take, which is all that a traffic jam needs.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rush-hour
spec:
  replicas: 3
  selector:
    matchLabels: {app: rush-hour}
  template:
    metadata:
      labels: {app: rush-hour}
      annotations: {yanetes.io/team: Taxi}
    spec:
      nodeSelector: {example.test/district: nowhere}
      containers:
        - name: passenger
          image: yanetes.local/actor:dev
          args: [idle]
