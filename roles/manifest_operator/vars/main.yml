---
# For templates: the image to run, and its version.
manifest_operator_release: "{{ manifest_operator_image | bringup.operators.image_release(manifest_operator_version) }}"
