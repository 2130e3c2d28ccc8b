---
operators_list: "{{ bringup_operators | default([]) }}"
operators_catalogs: "{{ bringup_catalogs | default([]) }}"
operators_state: present
