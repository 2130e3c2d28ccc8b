---
# No host fails in this file, so that each gets into the reports. fail.yml then fails those that should.
- name: Run the variables as one graph
  ignore_unreachable: true
  block:
    - name: Check the variables
      bringup.operators._check_variables:
        state: "{{ __bringup_state }}"
        max_failures: "{{ bringup_max_failures | default(0, true) }}"
      register: __bringup_check

    # OLM outlives cluster_down, since others may have come to rely on it.
    - name: Find out whether this is OpenShift, which manages its own OLM
      when: __bringup_check.declares_olm | default(false) and __bringup_state != 'absent'
      module_defaults:
        group/bringup.operators.all: "{{ bringup_connection | default({}, true) }}"
      bringup.operators.operator_deploy_info:
      register: __bringup_cluster

    - name: Run the graph
      when: __bringup_check.declares_olm is defined and __bringup_cluster is reachable
      bringup.operators._run_variables:
        state: "{{ __bringup_state }}"
        skip_olm: "{{ __bringup_cluster.openshift | default(true) }}"
        parallelism: "{{ stack_parallelism | default(omit, true) }}"
      register: stack_result
      # Ansible prints all of a failed task's result on one line. So the playbooks fail later, with only the message.
      failed_when: false

  rescue:
    - name: Keep the failure for the report
      delegate_to: localhost
      ansible.builtin.set_fact:
        __bringup_cluster: {}
        stack_result:
          failed: true
          reason: "{{ ansible_failed_result.reason | default('') }}"
          msg: "{{ ansible_failed_result.msg | default('') }}"

- name: Report
  when: __bringup_state != 'locked'
  delegate_to: localhost
  bringup.operators._report:
    result: "{{ __bringup_check.failure | default({} if __bringup_cluster is reachable else __bringup_cluster) }}"
    left_alone: "{{ __bringup_check.left_alone | default('') }}"
    state: "{{ __bringup_state }}"
    warnings: "{{ __bringup_check.notes | default([]) }}"
    next_openshift: "{{ bringup_next_openshift | default('') if __bringup_state == 'planned' else '' }}"
    declares_olm: "{{ __bringup_check.declares_olm | default(false) }}"
    fail_on: "{{ bringup_fail_on | default([]) if __bringup_state in ['inspected', 'planned', 'outdated'] else [] }}"
    report_path: "{{ stack_report_path | default(bringup_report_path) | default('') }}"
    fleet_report_path: "{{ bringup_fleet_report_path | default('') }}"
  register: __bringup_outcome
