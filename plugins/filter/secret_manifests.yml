---
DOCUMENTATION:
  name: secret_manifests
  short_description: Secrets from variables
  version_added: 1.0.0
  author: The bringup.operators contributors (!UNKNOWN)
  description: Makes a Secret of each entry.
  options:
    _input:
      description: Entries with C(name), C(string_data), and optionally C(type) and C(namespace).
      type: list
      required: true

EXAMPLES: |
  result: "{{ [{'name': 'db', 'string_data': {'password': db_password}}] | bringup.operators.secret_manifests }}"

RETURN:
  _value:
    description: The Secrets.
    type: list
