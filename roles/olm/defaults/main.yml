---
olm_api: "{{ bringup_olm.api | default('v0') }}"
olm_version: "{{ bringup_olm.version | default('') }}"
olm_src: "{{ bringup_olm.src | default('') }}"
olm_catalog: "{{ bringup_olm.catalog | default(true) }}"
olm_wait: "{{ bringup_olm.wait | default(true) }}"
olm_wait_timeout: "{{ bringup_olm.wait_timeout | default(600) }}"
