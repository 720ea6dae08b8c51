"""The inputs of scripts/fuzz.py, and the calls that read them."""
