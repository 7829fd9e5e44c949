# A web application and its Service. The image is the demo's; any HTTP server will do.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
      # With this, each pod joins its team by itself:
      # annotations: {yanetes.io/team: Search}
    spec:
      containers:
        - name: web
          image: yanetes.local/actor:dev
          args: [app]
          ports:
            - containerPort: 8080
          readinessProbe:
            httpGet: {path: /, port: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
    - port: 80
      targetPort: 8080
