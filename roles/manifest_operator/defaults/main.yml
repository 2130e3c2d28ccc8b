---
manifest_operator_version: ""
manifest_operator_container: ""
manifest_operator_secrets: []
manifest_operator_state: present
manifest_operator_deployments: []
manifest_operator_create_only: []
manifest_operator_owners: []
manifest_operator_patches: []
manifest_operator_ready: []
manifest_operator_wait_for: []
manifest_operator_prune: true
manifest_operator_purge: false
manifest_operator_wait: true
manifest_operator_wait_timeout: 600
manifest_operator_failure_grace: 120
