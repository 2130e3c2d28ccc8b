---
- name: Write what the cluster runs as a variables file
  hosts: "{{ bringup_hosts | default('clusters' if groups.get('clusters') else 'localhost') }}"
  serial: "{{ bringup_serial | default('100%') }}"
  gather_facts: false
  module_defaults:
    group/bringup.operators.all: "{{ bringup_connection | default({}) }}"
  tasks:
    - name: Export the cluster
      bringup.operators.cluster_export:
        dest: "{{ bringup_export_path | default('cluster-export.yml') }}"
        skip: "{{ bringup_export_skip | default([]) }}"
      register: __bringup_export

    - name: Say what is next
      ansible.builtin.debug:
        msg: "{{ __bringup_export.msg }}"
