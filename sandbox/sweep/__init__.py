"""Takes published operators through install, rerun, upgrade and removal."""
