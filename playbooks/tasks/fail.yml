---
- name: Fail if the cluster did
  when: __bringup_outcome.failure | default({}) | length > 0
  delegate_to: localhost
  bringup.operators._fail:
    failure: "{{ __bringup_outcome.failure }}"
