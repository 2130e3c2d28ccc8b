---
# GPUs and OpenShift AI. NOT RUN AGAINST OPENSHIFT: check the channels against your cluster's catalogs with --check.
#   ansible-playbook bringup.operators.cluster_up -e @examples/openshift/gpu_ai.yml
bringup_operators:
  - name: nfd
    namespace: openshift-nfd
    resources:
      - example: NodeFeatureDiscovery
        ready: {condition: Available}

  - name: gpu-operator-certified
    source: certified-operators
    namespace: nvidia-gpu-operator
    needs: [nfd]
    wait_timeout: 2400 # It builds the driver.
    resources:
      - example: ClusterPolicy
        ready: {field: status.state, equals: ready}

  - name: servicemeshoperator
    namespace: openshift-operators

  - name: serverless-operator
    namespace: openshift-serverless
    target_namespaces: []

  - name: rhods-operator
    namespace: redhat-ods-operator
    target_namespaces: []
    needs: [gpu-operator-certified, servicemeshoperator, serverless-operator]
    resources:
      - example: DataScienceCluster
        ready: {field: status.phase, equals: Ready}
