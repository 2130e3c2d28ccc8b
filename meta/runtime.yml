---
requires_ansible: ">=2.15.0"
action_groups:
  all:
    - crd_install
    - olm_catalog
    - olm_operator
    - olm_operator_info
    - operator_condition_env
    - operator_deploy
    - operator_deploy_info
    - operator_stack
