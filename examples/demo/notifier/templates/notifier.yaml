---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  SIGNING_KEY: {{ randAlphaNum 32 | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: operator
          image: {{ .Values.image }}:{{ .Chart.AppVersion }}
          envFrom:
            - secretRef:
                name: {{ .Release.Name }}
