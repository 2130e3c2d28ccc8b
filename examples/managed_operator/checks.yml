---
- name: Require an ingress profile
  when: managed_ingress_profiles | length == 0
  ansible.builtin.fail:
    msg: managed_ingress_profiles is empty, and the singleton needs an ingress address.

- name: Require the operator's identity
  when: managed_uses_workload_identity | bool and 'operator' not in managed_identities
  ansible.builtin.fail:
    msg: managed_identities has no identity called "operator".
