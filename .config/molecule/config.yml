---
# What the scenarios share. Each one's create.yml makes a cluster and writes cluster.yml, the variables for it.
prerun: false
ansible:
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/playbooks/collections
    KUBECONFIG: ${MOLECULE_EPHEMERAL_DIRECTORY}/cluster/kubeconfig
  playbooks:
    converge: ../shared/converge.yml
    verify: ../shared/verify.yml
    cleanup: ../shared/cleanup.yml
scenario:
  test_sequence: [create, converge, idempotence, verify, cleanup, destroy]
