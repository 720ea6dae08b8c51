"""What a trained model has learnt: which inputs and nodes matter, and how its prediction follows them."""
