"""What runs on the controller. Importing any of it turns the bytecode cache on for all later imports."""

from . import bytecode

bytecode.install()
