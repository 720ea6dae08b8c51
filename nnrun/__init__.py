"""Train hand-wired neural networks from a YAML file."""
