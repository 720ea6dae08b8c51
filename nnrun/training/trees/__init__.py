"""Finds sharp rules with a small decision tree, and starts a network from them."""
