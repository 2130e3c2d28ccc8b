---
- name: Refuse to run without variables
  when: >-
    bringup_olm is undefined and bringup_catalogs is undefined and bringup_crds is undefined
    and bringup_operators is undefined and bringup_charts is undefined and bringup_items is undefined
  ansible.builtin.fail:
    msg: >-
      None of bringup_olm, bringup_catalogs, bringup_crds, bringup_operators, bringup_charts and bringup_items is set.
      Pass a variables file with `-e @FILE`.

# OLM outlives cluster_down, since others may have come to rely on it.
- name: Find out whether this is OpenShift, which manages its own OLM
  when: bringup_olm | default({}, true) | length > 0 and __bringup_state != 'absent'
  bringup.operators.operator_deploy_info:
  register: __bringup_cluster

- name: Run the graph
  ansible.builtin.import_role:
    name: bringup.operators.stack
  vars:
    stack_state: "{{ __bringup_state }}"
    stack_items: "{{ __bringup_lists | bringup.operators.stack_items(skip_olm=__bringup_cluster.openshift | default(true)) }}"
    __bringup_lists:
      olm: "{{ bringup_olm | default({}, true) }}"
      catalogs: "{{ bringup_catalogs | default([], true) }}"
      crds: "{{ bringup_crds | default([], true) }}"
      operators: "{{ bringup_operators | default([], true) }}"
      operator_defaults: "{{ bringup_operator_defaults | default({}, true) }}"
      charts: "{{ bringup_charts | default([], true) }}"
      items: "{{ bringup_items | default([], true) }}"
