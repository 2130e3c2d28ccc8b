---
# A job template with a survey, in the format of `awx import`. Set the four names below to your own.
job_templates:
  - name: Bring up a cluster
    description: CRDs and operators, from the variables in the inventory and the survey.
    organization: {name: Default, type: organization}
    project: {name: bringup.operators, organization: {name: Default, type: organization}, type: project}
    inventory: {name: Clusters, organization: {name: Default, type: organization}, type: inventory}
    playbook: playbooks/cluster_up.yml
    ask_credential_on_launch: true # Of the type "OpenShift or Kubernetes API Bearer Token".
    ask_job_type_on_launch: true # "Check" predicts the changes.
    diff_mode: true
    survey_enabled: true
    extra_vars: |
      bringup_operators:
        - name: "{{ package }}"
          namespace: "{{ package_namespace | default('') }}"
          version: "{{ package_version | default('') }}"
    natural_key:
      name: Bring up a cluster
      organization: {name: Default, type: organization}
      type: job_template
    related:
      survey_spec:
        name: Operator
        description: Which operator to bring up.
        spec:
          - {variable: package, question_name: Package, type: text, required: true, min: 1, max: 253}
          - {variable: package_namespace, question_name: Namespace (else worked out), type: text, required: false, min: 0, max: 63}
          - {variable: package_version, question_name: Version to pin (else the newest), type: text, required: false, min: 0, max: 64}
