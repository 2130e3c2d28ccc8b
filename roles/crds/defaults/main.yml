---
crds_sets: "{{ bringup_crds | default([]) }}"
crds_state: present
