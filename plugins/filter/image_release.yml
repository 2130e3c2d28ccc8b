---
DOCUMENTATION:
  name: image_release
  short_description: An image and its version
  version_added: 1.0.0
  author: The bringup.operators contributors (!UNKNOWN)
  description: The version is the image's tag, or C(latest) without one. A given version replaces the tag.
  options:
    _input:
      description: An image reference, with or without a registry's port and a digest.
      type: str
      required: true
    version:
      description: The version to use in place of the tag.
      type: str

EXAMPLES: |
  result: "{{ 'registry.example.com:5000/app:1.2' | bringup.operators.image_release('1.3') }}"

RETURN:
  _value:
    description: C(image) and C(version).
    type: dict
