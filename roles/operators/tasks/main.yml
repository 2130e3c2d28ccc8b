---
- name: Install the operators
  bringup.operators.operator_stack:
    items: "{{ {'catalogs': operators_catalogs, 'operators': operators_list} | bringup.operators.stack_items }}"
    state: "{{ operators_state }}"
  register: operators_result
