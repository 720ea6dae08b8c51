"""`prune`: teaches a small network what a model knows, and takes its links away step by step."""
