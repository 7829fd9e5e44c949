# A pod that fits a base of 4 CPUs, and not the 1481m that a full surge leaves.
apiVersion: v1
kind: Pod
metadata:
  name: limousine
  annotations: {yanetes.io/team: Taxi}
spec:
  containers:
    - name: passenger
      image: yanetes.local/actor:dev
      args: [idle]
      resources:
        requests: {cpu: 2}
