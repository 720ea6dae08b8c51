"""YAML text to typed, validated settings."""
