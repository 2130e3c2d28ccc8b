---
# OpenShift Data Foundation. NOT RUN AGAINST OPENSHIFT: olm_operator_info lists the versions that your catalog has.
#   ansible-playbook bringup.operators.cluster_up -e @examples/openshift/storage.yml
storage_device_class: gp3-csi

bringup_items:
  - name: storage-nodes
    operator_deploy:
      name: storage-nodes
      patches:
        - kind: Node
          selector: node-role.kubernetes.io/worker
          patch: {metadata: {labels: {cluster.ocs.openshift.io/openshift-storage: ""}}}

bringup_operators:
  - name: odf-operator
    needs: [storage-nodes]
    namespace: openshift-storage
    namespace_labels: {openshift.io/cluster-monitoring: "true"}
    channel: stable-4.20
    # Its children share its plans. Pinned below the channel's head, their plans would upgrade it too and be refused.
    version: 4.20.0-rhodf
    allow_upgrades: [ocs-*, odf-*, mcg-operator, rook-ceph-operator, cephcsi-operator, recipe]
    wait_timeout: 2400
    resources:
      - definition:
          apiVersion: ocs.openshift.io/v1
          kind: StorageCluster
          metadata: {name: ocs-storagecluster}
          spec:
            storageDeviceSets:
              - name: devices
                count: 1
                replica: 3
                dataPVCTemplate:
                  spec:
                    accessModes: [ReadWriteOnce]
                    volumeMode: Block
                    storageClassName: "{{ storage_device_class }}"
                    resources: {requests: {storage: 512Gi}}
        ready: {field: status.phase, equals: Ready}
    patches:
      - api_version: operator.openshift.io/v1
        kind: Console
        name: cluster
        append: {spec.plugins: [odf-console]}
      - api_version: storage.k8s.io/v1
        kind: StorageClass
        name: "{{ storage_device_class }}"
        patch: {metadata: {annotations: {storageclass.kubernetes.io/is-default-class: "false"}}}
      - api_version: storage.k8s.io/v1
        kind: StorageClass
        name: ocs-storagecluster-ceph-rbd
        patch: {metadata: {annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}
