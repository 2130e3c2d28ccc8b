---
stack_items: "{{ bringup_items | default([]) }}"
stack_state: present
stack_parallelism: "{{ bringup_parallelism | default(10) }}"
stack_report_path: "{{ bringup_report_path | default('') }}"
