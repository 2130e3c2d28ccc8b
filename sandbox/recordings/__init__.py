"""Records what real OLM does in a set of scenarios, for the unit tests to replay."""
