---
- name: Install the CRDs
  bringup.operators.operator_stack:
    items: "{{ {'crds': crds_sets} | bringup.operators.stack_items }}"
    state: "{{ crds_state }}"
  register: crds_result
