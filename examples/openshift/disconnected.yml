---
# A disconnected cluster. NOT RUN AGAINST OPENSHIFT: set the mirror, and the versions that you mirrored.
#   ansible-playbook bringup.operators.cluster_up -e @examples/openshift/disconnected.yml
mirror: mirror.example.com:8443

bringup_items:
  # The default catalogs cannot be reached, and one dead catalog stops OLM from resolving anything.
  - name: no-default-catalogs
    operator_deploy:
      name: no-default-catalogs
      patches:
        - api_version: config.openshift.io/v1
          kind: OperatorHub
          name: cluster
          patch: {spec: {disableAllDefaultSources: true}}

bringup_catalogs:
  - name: mirror
    needs: [no-default-catalogs]
    image: "{{ mirror }}/redhat/redhat-operator-index:v4.20"

# Each pin has a namespace of its own, so each can be raised by itself.
bringup_operators:
  - {name: openshift-cert-manager-operator, source: mirror, namespace: cert-manager-operator, version: "1.18.0"}
  - {name: local-storage-operator, source: mirror, namespace: openshift-local-storage, version: 4.20.0-202601271911}
  - {name: openshift-gitops-operator, source: mirror, namespace: openshift-gitops-operator, version: "1.18.1"}
