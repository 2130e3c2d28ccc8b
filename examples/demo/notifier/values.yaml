---
image: registry.example.com/notifier
replicas: 1
