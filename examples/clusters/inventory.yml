---
# One host for each cluster: forks, bringup_serial and AWX's job slicing then do the fan-out.
clusters:
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  hosts:
    staging:
      bringup_connection:
        context: staging
    production:
      bringup_connection:
        context: production
        # The UID of the namespace kube-system. operator_deploy_info returns it as cluster_uid.
        expect_cluster_uid: "{{ production_uid }}"
