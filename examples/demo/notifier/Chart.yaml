---
apiVersion: v2
name: notifier
description: A small operator as a Helm chart, with a CRD and a generated Secret
version: 0.3.0
appVersion: "2.0.1"
