---
# A platform for plain Kubernetes from public charts: certificates, ingress, secrets and monitoring.
#
#   ansible-playbook bringup.operators.cluster_up -e @examples/kubernetes/platform.yml
#
# NOT RUN AGAINST THE PUBLIC REPOSITORIES: the tests check only its options and its graph. Set the two variables
# below, and check the versions, before you use it.
platform_domain: apps.example.com
platform_email: platform@example.com

bringup_charts:
  - name: cert-manager
    namespace: cert-manager
    chart: oci://quay.io/jetstack/charts/cert-manager
    version: v1.21.1
    values:
      crds: {enabled: true}

  - name: traefik
    namespace: traefik
    chart: traefik
    repo: https://traefik.github.io/charts
    version: "41.3.0"
    rollback_on_failure: true
    values:
      deployment: {replicas: 2}

  - name: external-secrets
    namespace: external-secrets
    chart: external-secrets
    repo: https://charts.external-secrets.io
    version: "2.9.0"

  - name: metrics-server
    namespace: kube-system
    chart: metrics-server
    repo: https://kubernetes-sigs.github.io/metrics-server
    version: "3.13.1"

  - name: monitoring
    needs: [issuer, traefik]
    namespace: monitoring
    chart: kube-prometheus-stack
    repo: https://prometheus-community.github.io/helm-charts
    version: "88.5.3"
    wait_timeout: 900
    values:
      grafana:
        ingress:
          enabled: true
          ingressClassName: traefik
          annotations: {cert-manager.io/cluster-issuer: letsencrypt}
          hosts: ["grafana.{{ platform_domain }}"]
          tls:
            - secretName: grafana-tls
              hosts: ["grafana.{{ platform_domain }}"]
    wait_for: # The operator creates this, so it is not among the chart's objects.
      - api_version: apps/v1
        kind: StatefulSet
        selector: {operator.prometheus.io/name: monitoring-kube-prometheus-prometheus}

bringup_items:
  - name: issuer
    needs: [cert-manager]
    operator_deploy:
      name: issuer
      namespace: cert-manager
      ready: {condition: Ready}
      definition:
        apiVersion: cert-manager.io/v1
        kind: ClusterIssuer
        metadata:
          name: letsencrypt
        spec:
          acme:
            server: https://acme-staging-v02.api.letsencrypt.org/directory
            email: "{{ platform_email }}"
            privateKeySecretRef: {name: letsencrypt-account}
            solvers:
              - http01:
                  ingress: {ingressClassName: traefik}
