---
apiVersion: v1
kind: ConfigMap
metadata:
  name: watcher
data:
  LOG_LEVEL: info
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: watcher
  labels: {version: "1.4.0"}
spec:
  selector:
    matchLabels: {app: watcher}
  template:
    metadata:
      labels: {app: watcher}
    spec:
      containers:
        - name: operator
          image: registry.example.com/watcher:1.4.0
          envFrom:
            - configMapRef: {name: watcher}
