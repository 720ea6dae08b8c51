"""model.json: writing it, and checking it in full as it is read."""
