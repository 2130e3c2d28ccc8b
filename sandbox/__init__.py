"""A throw-away Kubernetes cluster with real OLM, made of ordinary processes on loopback."""
